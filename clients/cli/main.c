/* opkiln: the table of commands. */
#include "output.h"
#include "table.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define EVAL_OPTIONS                                                                               \
    (1 << OPT_OUTPUT | 1 << OPT_IN_PLACE | 1 << OPT_OUT_DTYPE | 1 << OPT_OUT_FORMAT |              \
     1 << OPT_RULES | 1 << OPT_STATIC | 1 << OPT_SERVED)
#define REQUEST_OPTIONS (EVAL_OPTIONS | 1 << OPT_ATTR | 1 << OPT_CATALOG | 1 << OPT_BACKEND)

#define FILTER_LISTS                                                                               \
    (1 << OPT_CATALOG | 1 << OPT_NAME | 1 << OPT_DTYPE | 1 << OPT_FORMAT | 1 << OPT_PATTERN |      \
     1 << OPT_BACKEND)
#define FILTER_OPTIONS                                                                             \
    (FILTER_LISTS | 1 << OPT_ALL_CATALOGS | 1 << OPT_DYNAMIC | 1 << OPT_NO_DYNAMIC |               \
     1 << OPT_RUNNABLE | 1 << OPT_NO_RUNNABLE)

static const struct command commands[] = {
    { .name = "run",
      .words = "OPERATOR INPUT...",
      .summary = "Run an operator on .npy or raw .bin files",
      .details =
          "An input is a file (- is standard input) or a scalar: 7, -0.5, inf, nan, true.\n"
          "As in Python, 7 and 7.0 are of different kinds. none leaves out an optional input.\n"
          "Give -o once for each output. The files appear whole and together, or not at all.\n"
          "A file in a device format is FILE:FORMAT[LOGICAL SHAPE], then :RESHAPE_TYPE if wanted.\n"
          "FRACTAL_Z of a grouped convolution ends in :groups=N.\n"
          "A raw file is FILE:DTYPE[SHAPE] or FILE:DTYPE/FORMAT[LOGICAL SHAPE].\n"
          "An output is raw if it is written so, or if its name ends in .bin or .raw.\n"
          "Without -o, results of up to 1000 elements are printed.\n",
      .examples =
          "  opkiln run GreaterEqual x.npy 0.5 -o mask.npy\n"
          "  opkiln run Less 'x.bin:float16[8,2048]' 'y.bin:float16[8,2048]' -o mask.bin\n"
          "  opkiln run IsIn x.npy 7 --attr invert=true -o mask.npy --rules torch\n"
          "  opkiln run CompareScalar x.npy 0.5 --attr cmp_mode=GE -o bits.npy\n"
          "  opkiln run CompareScalar x.npy 0.5 --attr cmp_mode=GE --attr mask_low=0x5555 \\\n"
          "      --attr repeat_times=4 --attr src_rep_stride=16 -o bits.npy\n"
          "  opkiln run MaskedScatter x.npy mask.npy source.npy --in-place --served\n"
          "  opkiln run ReduceSum x.npy --attr axis=0,2 --attr keep_dims=true\n"
          "  opkiln run ApplyMomentum var.npy accum.npy 0.01 grad.npy 0.9 --in-place\n"
          "  opkiln run TransData x.npy --out-format NC1HWC0 -o x5.npy\n"
          "  opkiln run Equal 'x5.npy:NC1HWC0[2,32,3,5]' 0 --catalog ms -o y5.npy\n",
      .min_words = 1,
      .max_words = INT_MAX,
      .options = REQUEST_OPTIONS,
      .run = command_run },
    { .name = "eval",
      .words = "EXPRESSION NAME=INPUT...",
      .summary = "Run an expression without storing its steps",
      .details =
          "An expression has names, numbers, Python's operators, maths functions such as exp,\n"
          "casts such as float32(x), the mask functions such as where, isin and masked_select, "
          "and\n"
          "the reductions sum, prod, min, max, mean, var, std, argmin, argmax, count, any and "
          "all,\n"
          "which take axis=, keepdims= and where=. Statements NAME = EXPRESSION are parted by ; or "
          "a\n"
          "newline. The last one is the result, or several results with commas between them.\n"
          "Inputs and outputs are as in 'run'. Write -- before an expression that starts with -.\n",
      .examples =
          "  opkiln eval 'masked_fill(x, (x < lo) | (x > hi), 0)' x=x.npy lo=-1 hi=1 -o out.npy\n"
          "  opkiln eval 'count(isnan(x))' x=x.npy\n"
          "  opkiln eval 'mean(x, where=x > 0), std(x, where=x > 0)' x=x.npy\n"
          "  opkiln eval 'm = max(x, axis=-1, keepdims=true); exp(x - m), m' x=x.npy -o e.npy -o "
          "m.npy\n"
          "  opkiln eval 'packbits(isin(ids, [3, 8]))' ids=ids.npy --out-dtype int32 -o bits.npy\n",
      .min_words = 1,
      .max_words = INT_MAX,
      .options = EVAL_OPTIONS,
      .run = command_eval },
    { .name = "explain",
      .words = "OPERATOR INPUT...",
      .summary = "Show the record, plan, IR and assembly of a request",
      .details = "It takes what 'run' or 'eval' takes, and neither runs nor writes anything. In "
                 "place of a\n"
                 "file, an input may be DTYPE[SHAPE] or DTYPE/FORMAT[SHAPE].\n"
                 "Of a program that is cut into several kernels, it shows the phases and "
                 "temporaries first.\n",
      .examples = "  opkiln explain GreaterEqual x.npy 0.5\n"
                  "  opkiln explain 'count(0 < x < y)' x=x.npy 'y=int8[1]'\n"
                  "  OPKILN_CPU=x86-64-v3 opkiln explain Less 'float16[8,1024]' 0.5\n"
                  "  opkiln explain --target sm_90 Less 'float16[8,1024]' 0.5\n",
      .min_words = 1,
      .max_words = INT_MAX,
      .options = REQUEST_OPTIONS | 1 << OPT_TARGET | 1 << OPT_JSON,
      .run = command_explain },
    { .name = "ops list",
      .summary = "List the operators' records",
      .details =
          "Without a catalogue, those of builtin and user. A record must pass every filter. Repeat "
          "a\n"
          "filter, or give it values with commas between them, to take any of those values.\n"
          "The table is sorted by name, and --json is in order of registration.\n",
      .examples = "  opkiln ops list\n"
                  "  opkiln ops list --catalog ms --name 'Conv*' --dtype int8 --format NC1HWC0\n"
                  "  opkiln ops list --all-catalogs --name conv --dtype fp16 --dtype bf16\n"
                  "  opkiln ops list --json | jq -r '.[].op_name'\n",
      .options = FILTER_OPTIONS | 1 << OPT_JSON,
      .lists = FILTER_LISTS,
      .run = command_ops_list },
    { .name = "ops show",
      .words = "OPERATOR",
      .summary = "Show an operator's records",
      .details =
          "With --json it prints the one that a static call gets, or with --all an array of "
          "them all.\n"
          "With --all-catalogs, that is under the name of each catalogue that has the operator.\n",
      .examples = "  opkiln ops show MaskedScatter\n  opkiln ops show Equal --catalog ms --dynamic "
                  "--json\n",
      .min_words = 1,
      .max_words = 1,
      .options = 1 << OPT_CATALOG | 1 << OPT_ALL_CATALOGS | 1 << OPT_BACKEND | 1 << OPT_DYNAMIC |
                 1 << OPT_ALL | 1 << OPT_JSON,
      .run = command_ops_show },
    { .name = "ops select",
      .words = "OPERATOR INPUT...",
      .summary = "Show the record and row that a call gets, and why the others lost",
      .details =
          "An input is DTYPE, then /FORMAT and [SHAPE] if wanted. An unknown extent is -1, and an\n"
          "unknown rank [-2]. An input may also be a file, as in 'run'.\n"
          "The exit status is 1 if no row has the inputs' dtypes.\n",
      .examples = "  opkiln ops select Equal 'float16/NC1HWC0[2,32,3,5]' 'float16[]' --catalog ms\n"
                  "  opkiln ops select Add x.npy y.npy --catalog ms\n"
                  "  opkiln ops select ReduceSum 'float32[2,8,4,4]' --attr axis=2,3 --catalog ms\n",
      .min_words = 1,
      .max_words = INT_MAX,
      .options = 1 << OPT_CATALOG | 1 << OPT_BACKEND | 1 << OPT_ATTR | 1 << OPT_OUT_DTYPE |
                 1 << OPT_PREFER | 1 << OPT_JSON,
      .run = command_ops_select },
    { .name = "ops diff",
      .words = "OLD NEW",
      .summary = "Compare two catalogues by operator, dtype and format",
      .examples = "  opkiln ops diff ascend310 ascend910\n  opkiln ops diff ms builtin --name "
                  "'Masked*' --json\n",
      .min_words = 2,
      .max_words = 2,
      .options = 1 << OPT_NAME | 1 << OPT_BACKEND | 1 << OPT_JSON,
      .lists = FILTER_LISTS,
      .run = command_ops_diff },
    { .name = "ops import",
      .words = "FILE...",
      .summary = "Add records to a catalogue, by default user",
      .details = "A file (- is standard input) has TBERegOp records as JSON Lines, an object or an "
                 "array,\n"
                 "or is ops-info JSON or INI, or msopgen's project file. A folder stands for the "
                 "files of\n"
                 "records in it and below it. All the files are stored, or nothing is.\n",
      .examples = "  opkiln ops import op_info.config --catalog ms\n  opkiln ops import "
                  "ascend310/ --catalog ascend310\n",
      .min_words = 1,
      .max_words = INT_MAX,
      .options = 1 << OPT_CATALOG | 1 << OPT_SKIP_INVALID | 1 << OPT_JSON,
      .run = command_ops_import },
    { .name = "ops export",
      .summary = "Print records as they were imported, as JSON Lines",
      .examples = "  opkiln ops export --catalog ms > ms.jsonl\n",
      .options = FILTER_OPTIONS | 1 << OPT_JSON,
      .lists = FILTER_LISTS,
      .run = command_ops_export },
    { .name = "ops remove",
      .words = "[OPERATOR]...",
      .summary = "Remove operators from a catalogue, by default user",
      .details = "With --all and --catalog, it removes the catalogue.\n",
      .examples = "  opkiln ops remove ClipOutliers\n  opkiln ops remove --all --catalog ms\n",
      .max_words = INT_MAX,
      .options = 1 << OPT_CATALOG | 1 << OPT_ALL | 1 << OPT_JSON,
      .run = command_ops_remove },
    { .name = "ops catalogs",
      .summary = "List the catalogues",
      .examples = "  opkiln ops catalogs\n",
      .options = 1 << OPT_JSON,
      .run = command_ops_catalogs },
    { .name = "backup",
      .words = "FILE",
      .summary = "Save the whole registry to a file",
      .details = "The file (- is standard output) appears whole or not at all. The daemon goes on "
                 "serving.\n",
      .examples = "  opkiln backup registry.bak\n  opkiln backup - | gzip > registry.bak.gz\n",
      .min_words = 1,
      .max_words = 1,
      .options = 1 << OPT_JSON,
      .run = command_backup },
    { .name = "restore",
      .words = "FILE",
      .summary = "Replace the whole registry with a backup",
      .details =
          "The file (- is standard input) is checked first. Records that it lacks are lost.\n"
          "Running programs see the change at their next call. A damaged registry can be replaced "
          "too.\n",
      .examples = "  opkiln restore registry.bak\n  zcat registry.bak.gz | opkiln restore -\n",
      .min_words = 1,
      .max_words = 1,
      .options = 1 << OPT_JSON,
      .run = command_restore },
    { .name = "cache list",
      .summary = "List the compiled kernels",
      .examples = "  opkiln cache list\n",
      .options = 1 << OPT_JSON,
      .run = command_cache_list },
    { .name = "cache show",
      .words = "[ID]",
      .summary = "Show the cache's size and counters, or one kernel with its IR and assembly",
      .examples = "  opkiln cache show\n  opkiln cache show 12\n",
      .max_words = 1,
      .options = 1 << OPT_JSON,
      .run = command_cache_show },
    { .name = "cache warm",
      .words = "[FILE]...",
      .summary = "Compile kernels ahead, from lists of requests or from a catalogue",
      .details = "Each line of a file (- is standard input) has the words that 'explain' takes, "
                 "quoted as\n"
                 "in a shell; # begins a comment. With no file, it takes every row of every record "
                 "that can\n"
                 "run, on contiguous tensors and on scalars, under both sets of rules.\n"
                 "Records that convert, as the library's do, need --name or --catalog.\n"
                 "Set OPKILN_CPU to a named CPU for kernels that other machines are to use.\n",
      .examples =
          "  opkiln cache warm\n"
          "  opkiln cache warm --catalog ms --name 'Masked*' --dtype float16\n"
          "  echo \"Less 'float16[8,1024]' 0.5\" | OPKILN_CPU=x86-64-v3 opkiln cache warm -\n",
      .max_words = INT_MAX,
      .options = 1 << OPT_CATALOG | 1 << OPT_NAME | 1 << OPT_DTYPE | 1 << OPT_RULES |
                 1 << OPT_TARGET | 1 << OPT_JSON,
      .lists = 1 << OPT_NAME | 1 << OPT_DTYPE,
      .run = command_cache_warm },
    { .name = "cache clear",
      .summary = "Remove the compiled kernels",
      .details = "Running programs keep the kernels that they have.\n",
      .examples = "  opkiln cache clear\n",
      .options = 1 << OPT_JSON,
      .run = command_cache_clear },
    { .name = "status",
      .summary = "Show the daemon's settings, clients, cache and times",
      .details = "It starts no daemon: with none running, the exit status is 1.\n",
      .examples = "  opkiln status\n  opkiln status --json | jq .compiles\n",
      .options = 1 << OPT_JSON,
      .leaves_daemon_stopped = true,
      .run = command_status },
    { .name = "stop",
      .summary = "Stop the daemon, and wait until it has exited",
      .examples = "  opkiln stop\n",
      .leaves_daemon_stopped = true,
      .run = command_stop },
};

static void print_overview(void)
{
    puts("Usage: opkiln COMMAND [ARGUMENT]...\n"
         "Run and query operators, on kernels that the opkiln daemon compiles once and shares.\n\n"
         "Commands:");
    struct table table = { .n_columns = 2, .ignores_terminal = true };
    for (int i = 0; i < COUNT_OF(commands); i++) {
        table_add(&table, "%s", commands[i].name);
        table_add(&table, "%s", commands[i].summary);
    }
    table_print(&table, "  ");
    printf("\nExamples:\n%s  opkiln ops show IsIn\n\n", commands[0].examples);
    puts("Environment:\n"
         "  OPKILN_SOCKET          the daemon's socket\n"
         "  OPKILN_STATE_DIR       where a new daemon keeps its registry and cache\n"
         "  OPKILN_CATALOG         the catalogue of a command that names none\n"
         "  OPKILN_THREADS         the most threads for one run\n"
         "  OPKILN_CPU             the LLVM CPU to compile for, such as x86-64-v3\n"
         "  OPKILN_CACHE_SIZE      the most for a new daemon's kernel cache, such as 1G\n"
         "  OPKILN_TRUST_SYSTEM=1  run a system daemon's kernels in this process\n"
         "  OPKILN_KERNEL_NAMES=1  give kernels names in perf and gdb\n"
         "  OPKILN_AUTOSTART=0     do not start a daemon when there is none\n"
         "  COLUMNS                the width for tables; default: the terminal's\n\n"
         "The exit status is 0 when done, 1 when refused or failed, and 2 for wrong usage.\n"
         "'opkiln COMMAND --help' describes a command; --version prints the version.");
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
}

static bool starts_with_word(const char *name, const char *word)
{
    size_t length = strcspn(name, " ");
    return strlen(word) == length && strncmp(name, word, length) == 0;
}

static enum exit_status run_command(const struct command *command, int argc, char **argv,
                                    bool wants_help)
{
    struct arguments args = { 0 };
    enum exit_status status =
        wants_help ? EXIT_DONE : arguments_parse(command, argc, argv, &args, &wants_help);
    if (wants_help) {
        command_print_help(command);
    } else if (status == EXIT_DONE) {
        opkiln_options options = OPKILN_OPTIONS;
        options.flags = command->leaves_daemon_stopped ? OPKILN_NO_AUTOSTART : 0;
        opkiln_client *client = NULL;
        status = check(opkiln_open(&options, &client));
        if (status == EXIT_DONE)
            status = command->run(client, &args);
        opkiln_close(client);
    }
    arguments_fini(&args);
    return status;
}

static enum exit_status dispatch(int argc, char **argv, bool wants_help)
{
    if (argc == 0 && !wants_help)
        return wrong_usage(NULL, "a command is needed");
    if (argc > 0 && is_help(argv[0]))
        return dispatch(argc - 1, argv + 1, true);
    if (argc > 0 && strcmp(argv[0], "--version") == 0) {
        printf("opkiln %s\n", opkiln_version());
        return EXIT_DONE;
    }
    if (argc > 0 && strcmp(argv[0], "--complete") == 0) {
        complete(commands, COUNT_OF(commands), argv + 1, argc - 1);
        return EXIT_DONE;
    }

    char siblings[256] = "";
    for (int i = 0; argc > 0 && i < COUNT_OF(commands); i++) {
        const char *second = strchr(commands[i].name, ' ');
        if (!starts_with_word(commands[i].name, argv[0]))
            continue;
        int n_words = second ? 2 : 1;
        if (!second || (argc > 1 && strcmp(second + 1, argv[1]) == 0))
            return run_command(&commands[i], argc - n_words, argv + n_words, wants_help);
        size_t used = strlen(siblings);
        snprintf(siblings + used, sizeof siblings - used, "%s%s", used ? "," : "", second);
    }
    if (argc == 0 || (*siblings && (wants_help || (argc > 1 && is_help(argv[1]))))) {
        print_overview();
        return EXIT_DONE;
    }
    return *siblings ? wrong_usage(NULL, "%s is followed by one of:%s", argv[0], siblings)
                     : wrong_usage(NULL, "unknown command '%s'", argv[0]);
}

int main(int argc, char **argv)
{
    enum exit_status status = dispatch(argc - 1, argv + 1, false);
    if (fflush(stdout) != 0 || ferror(stdout))
        status = complain("cannot write to standard output: %s", strerror(errno));
    return (int)status;
}
