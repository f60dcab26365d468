#include "runtime/cpu/names.h"

#include "base/system.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

bool names_are_wanted(void)
{
    return env_flag("OPKILN_KERNEL_NAMES", false);
}

struct symbol {
    uintptr_t address;
    size_t size;
    size_t name; /* its place among the names */
};

struct symbols {
    int n;
    struct symbol of[N_ENTRIES];
    struct text names; /* an ELF string table */
};

static void symbols_fini(struct symbols *symbols)
{
    text_fini(&symbols->names);
}

/* An entry is taken to reach to the next one, or to the image's end. */
static void list_symbols(const struct kernel_key *key, const struct image_header *image,
                         struct symbols *symbols)
{
    symbols->n = key_sink(key)->n_passes;
    text_add_bytes(&symbols->names, "", 1);
    for (int i = 0; i < symbols->n; i++) {
        uint32_t start = image->entries[i], end = image->size;
        for (int other = 0; other < symbols->n; other++)
            if (image->entries[other] > start && image->entries[other] < end)
                end = image->entries[other];
        symbols->of[i] =
            (struct symbol){ (uintptr_t)image + start, end - start, symbols->names.size };
        text_printf(&symbols->names, "opkiln %s: ", entry_name(i));
        key_describe(key, &symbols->names);
        text_add_bytes(&symbols->names, "", 1);
    }
}

/* perf looks for this file, and in no other folder. */
static bool tell_perf(const struct symbols *symbols, struct error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = fd >= 0;
    for (const struct symbol *each = symbols->of; ok && each < symbols->of + symbols->n; each++)
        ok = dprintf(fd, "%" PRIxPTR " %zx %s\n", each->address, each->size,
                     symbols->names.data + each->name) > 0;
    return ok || fail_errno(err, "write %s, as OPKILN_KERNEL_NAMES asks", path);
}

/* gdb's JIT interface. It stops in the function, and then reads an ELF file from the newest item of
 * the list. It finds both by these names, also where they are hidden. */

struct gdb_item {
    struct gdb_item *next;
    struct gdb_item *previous;
    const void *file;
    uint64_t file_size;
};

/* NOLINTBEGIN(bugprone-reserved-identifier) */
__attribute__((used)) struct {
    uint32_t version;
    uint32_t has_new_item;
    struct gdb_item *new_item;
    struct gdb_item *first;
} __jit_debug_descriptor = { .version = 1 };

void __jit_debug_register_code(void);

__attribute__((used, noinline)) void __jit_debug_register_code(void)
{
    __asm__ volatile("" ::: "memory");
}
/* NOLINTEND(bugprone-reserved-identifier) */

static pthread_mutex_t gdb_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_gdb(void)
{
    pthread_mutex_lock(&gdb_lock);
}

static void unlock_gdb(void)
{
    pthread_mutex_unlock(&gdb_lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_gdb, unlock_gdb, unlock_gdb);
}

enum { SECTION_NONE, SECTION_CODE, SECTION_SYMBOLS, SECTION_NAMES, N_SECTIONS };

/* The least that gdb takes symbols from. The code is not in it. */
struct elf_file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[N_SECTIONS];
    Elf64_Sym symbols[1 + N_ENTRIES];
};

static void describe_in_elf(const struct image_header *image, const struct symbols *symbols,
                            size_t code_name, struct elf_file *file)
{
    file->header = (Elf64_Ehdr){
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = ET_EXEC,
        .e_machine = isas[isa_of_host()].arch == ARCH_X86_64 ? EM_X86_64 : EM_AARCH64,
        .e_version = EV_CURRENT,
        .e_shoff = offsetof(struct elf_file, sections),
        .e_ehsize = sizeof file->header,
        .e_shentsize = sizeof *file->sections,
        .e_shnum = N_SECTIONS,
        .e_shstrndx = SECTION_NAMES,
    };
    file->sections[SECTION_CODE] = (Elf64_Shdr){ .sh_name = code_name,
                                                 .sh_type = SHT_NOBITS,
                                                 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                                                 .sh_addr = (uintptr_t)image,
                                                 .sh_size = image->size };
    file->sections[SECTION_SYMBOLS] =
        (Elf64_Shdr){ .sh_type = SHT_SYMTAB,
                      .sh_offset = offsetof(struct elf_file, symbols),
                      .sh_size = (1 + symbols->n) * sizeof *file->symbols,
                      .sh_link = SECTION_NAMES,
                      .sh_info = 1,
                      .sh_entsize = sizeof *file->symbols };
    file->sections[SECTION_NAMES] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                                  .sh_offset = sizeof *file,
                                                  .sh_size = symbols->names.size };
    for (int i = 0; i < symbols->n; i++)
        file->symbols[1 + i] = (Elf64_Sym){ .st_name = symbols->of[i].name,
                                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                            .st_shndx = SECTION_CODE,
                                            .st_value = symbols->of[i].address,
                                            .st_size = symbols->of[i].size };
}

static bool tell_gdb(const struct image_header *image, struct symbols *symbols, struct error *err)
{
    size_t code_name = symbols->names.size;
    text_add_bytes(&symbols->names, ".text", sizeof ".text");
    struct {
        struct gdb_item item;
        struct elf_file file;
        char names[];
    } *kept = symbols->names.failed ? NULL : calloc(1, sizeof *kept + symbols->names.size);
    if (!kept)
        return fail_memory(err);
    describe_in_elf(image, symbols, code_name, &kept->file);
    memcpy(kept->names, symbols->names.data, symbols->names.size);

    lock_gdb();
    struct gdb_item *first = __jit_debug_descriptor.first;
    kept->item =
        (struct gdb_item){ first, NULL, &kept->file, sizeof kept->file + symbols->names.size };
    if (first)
        first->previous = &kept->item;
    __jit_debug_descriptor.first = __jit_debug_descriptor.new_item = &kept->item;
    __jit_debug_descriptor.has_new_item = 1;
    __jit_debug_register_code();
    unlock_gdb();
    return true;
}

/* perf takes names from its file only for code in anonymous memory, so the image is copied there.
 */
static bool copy_code(char *copy, size_t size, int fd, struct error *err)
{
    if (pread(fd, copy, size, 0) != (ssize_t)size ||
        mprotect(copy, size, PROT_READ | PROT_EXEC) < 0)
        return fail_errno(err, "copy a kernel to executable memory, as OPKILN_KERNEL_NAMES asks");
    __builtin___clear_cache(copy, copy + size);
    return true;
}

const struct image_header *names_map(const struct kernel_key *key,
                                     const struct image_header *header, int fd, struct error *err)
{
    void *image =
        mmap(NULL, header->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED) {
        error_set_errno(err, "map a kernel image");
        return NULL;
    }
    AUTO(symbols_fini) struct symbols symbols = { 0 };
    if (copy_code(image, header->size, fd, err)) {
        list_symbols(key, image, &symbols);
        if ((!symbols.names.failed || fail_memory(err)) && tell_perf(&symbols, err) &&
            tell_gdb(image, &symbols, err))
            return image;
    }
    munmap(image, header->size);
    return NULL;
}
