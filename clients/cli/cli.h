/* What the commands of `opkiln` share. They reach the daemon through opkiln.h alone. */
#pragma once

#include <cjson/cJSON.h>
#include <opkiln.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum exit_status { EXIT_DONE = 0, EXIT_REFUSED = 1, EXIT_USAGE = 2 };

enum option {
    OPT_OUTPUT,
    OPT_IN_PLACE,
    OPT_OUT_DTYPE,
    OPT_OUT_FORMAT,
    OPT_ATTR,
    OPT_RULES,
    OPT_SERVED,
    OPT_STATIC,
    OPT_TARGET,
    OPT_CATALOG,
    OPT_ALL_CATALOGS,
    OPT_NAME,
    OPT_DTYPE,
    OPT_FORMAT,
    OPT_PATTERN,
    OPT_BACKEND,
    OPT_DYNAMIC,
    OPT_NO_DYNAMIC,
    OPT_RUNNABLE,
    OPT_NO_RUNNABLE,
    OPT_PREFER,
    OPT_SKIP_INVALID,
    OPT_ALL,
    OPT_JSON,
    N_OPTIONS
};

/* The command line, after the command's name. */
struct arguments {
    const struct command *command;
    char **words;
    int n_words;
    const char *options[N_OPTIONS]; /* NULL if absent, "" for a flag */
    char **attrs;                   /* each NAME=VALUE */
    int n_attrs;
    const char *outputs[OPKILN_MAX_OUTPUTS]; /* the value of each -o */
    int n_outputs;
    char *joined[N_OPTIONS]; /* what `options` points to for one that was repeated */
};

struct command {
    const char *name;
    const char *words; /* for the usage line */
    const char *summary;
    const char *details;
    const char *examples;
    int min_words;
    int max_words;
    unsigned options; /* a bit for each */
    unsigned
        lists; /* the options whose values add up when they are repeated, with commas between */
    bool leaves_daemon_stopped;
    enum exit_status (*run)(opkiln_client *client, const struct arguments *args);
};

/* arguments.c */

struct option_info {
    const char *name;
    char letter;
    const char *value; /* NULL for a flag */
    const char *help;
};

extern const struct option_info option_infos[N_OPTIONS];

/* The option that `word` names, or -1. `attached` is a value in the same word, or NULL. */
int find_option(char *word, char **attached);

/* Reorders and borrows `argv`. Call arguments_fini() afterwards. Sets `wants_help` for --help. */
enum exit_status arguments_parse(const struct command *command, int argc, char **argv,
                                 struct arguments *args, bool *wants_help);
void arguments_fini(struct arguments *args);

/* What --catalog or --all-catalogs names, or else OPKILN_CATALOG, or else NULL. */
const char *arguments_catalog(const struct arguments *args);

void command_print_help(const struct command *command);

/* Returns EXIT_USAGE, after pointing to the command's help or, for NULL, the general one. */
enum exit_status wrong_usage(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* complete.c: prints what the last of `words`, which follow the program's name, could become. */
void complete(const struct command *commands, int n_commands, char **words, int n_words);

/* run.c and explain.c */
enum exit_status command_run(opkiln_client *client, const struct arguments *args);
enum exit_status command_eval(opkiln_client *client, const struct arguments *args);
enum exit_status command_explain(opkiln_client *client, const struct arguments *args);

/* ops_list.c */
enum exit_status command_ops_list(opkiln_client *client, const struct arguments *args);
enum exit_status command_ops_catalogs(opkiln_client *client, const struct arguments *args);
enum exit_status command_ops_export(opkiln_client *client, const struct arguments *args);
enum exit_status command_ops_diff(opkiln_client *client, const struct arguments *args);

/* ops_show.c and ops_select.c */
enum exit_status command_ops_show(opkiln_client *client, const struct arguments *args);
enum exit_status command_ops_select(opkiln_client *client, const struct arguments *args);

/* ops_change.c */
enum exit_status command_ops_import(opkiln_client *client, const struct arguments *args);
enum exit_status command_ops_remove(opkiln_client *client, const struct arguments *args);

/* backup.c */
enum exit_status command_backup(opkiln_client *client, const struct arguments *args);
enum exit_status command_restore(opkiln_client *client, const struct arguments *args);

/* cache.c and cache_warm.c */
enum exit_status command_cache_list(opkiln_client *client, const struct arguments *args);
enum exit_status command_cache_show(opkiln_client *client, const struct arguments *args);
enum exit_status command_cache_warm(opkiln_client *client, const struct arguments *args);
enum exit_status command_cache_clear(opkiln_client *client, const struct arguments *args);
void print_cache_summary(const cJSON *status, const char *indent);

/* service.c */
enum exit_status command_status(opkiln_client *client, const struct arguments *args);
enum exit_status command_stop(opkiln_client *client, const struct arguments *args);
