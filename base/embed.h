/* Builds a file into the program. */
#pragma once

/* Defines `const char name[]` as the file's contents and a NUL. The compiler does not report the
 * dependency, so the Makefile has to. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n.global " #name "\n.hidden " #name "\n" #name ":\n"             \
            ".incbin \"" path "\"\n.byte 0\n.popsection")
