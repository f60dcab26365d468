/* opkiln cache warm */
#include "cache_warm.h"

#include "output.h"
#include "progress.h"
#include "query.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* As many as the daemon may have compile workers. */
enum { N_THREADS = 4 };

struct warming {
    opkiln_client *client;
    pthread_mutex_t lock; /* of all below */
    const struct wanted *next;
    size_t n_done;
    size_t n_compiled;
    struct progress progress;
    const struct wanted *failed; /* the first failure, which stops all threads */
    char *failure;
};

static void *warm(void *argument)
{
    struct warming *warming = argument;
    pthread_mutex_lock(&warming->lock);
    for (const struct wanted *wanted; !warming->failed && (wanted = warming->next);) {
        warming->next = wanted->next;
        pthread_mutex_unlock(&warming->lock);
        cJSON *reply = NULL;
        opkiln_status status = opkiln_warm(warming->client, wanted->request, collect_reply, &reply);
        pthread_mutex_lock(&warming->lock);
        if (status != OPKILN_OK && !warming->failed) {
            warming->failed = wanted;
            warming->failure = must(strdup(opkiln_last_error()));
        }
        warming->n_compiled += cJSON_IsTrue(field(reply, "compiled")) != 0;
        cJSON_Delete(reply);
        progress_update(&warming->progress, ++warming->n_done);
    }
    pthread_mutex_unlock(&warming->lock);
    return NULL;
}

static void print_report(const cJSON *report)
{
    double n_requests = number_of(report, "requests"), n_compiled = number_of(report, "compiled");
    printf("Compiled %.0f kernel%s for %.0f request%s, in %s.\n", n_compiled,
           n_compiled == 1 ? "" : "s", n_requests, n_requests == 1 ? "" : "s",
           duration_text(number_of(report, "elapsed_ms") * 1000).chars);
}

/* -1 after complaining. */
static double count_evictions(opkiln_client *client)
{
    cJSON *status = query(client, "GetStatus", NULL);
    double n = status ? number_of(status, "cache_evictions") : -1;
    cJSON_Delete(status);
    return n;
}

static enum exit_status warm_all(opkiln_client *client, const struct arguments *args,
                                 const struct wanted_list *list)
{
    double n_evicted = count_evictions(client);
    if (n_evicted < 0)
        return EXIT_REFUSED;
    struct warming warming = { client, PTHREAD_MUTEX_INITIALIZER, list->first };
    progress_start(&warming.progress, "Compiling", list->n);
    pthread_t threads[N_THREADS - 1];
    int n_threads = 0;
    while (n_threads < COUNT_OF(threads) &&
           pthread_create(&threads[n_threads], NULL, warm, &warming) == 0)
        n_threads++;
    warm(&warming);
    while (n_threads)
        pthread_join(threads[--n_threads], NULL);
    double elapsed_s = progress_end(&warming.progress);
    if (warming.failed) {
        complain("%s: %s", warming.failed->place, warming.failure);
        free(warming.failure);
        return EXIT_REFUSED;
    }

    n_evicted = count_evictions(client) - n_evicted;
    if (n_evicted > 0)
        complain("warning: the cache is full, and evicted %.0f kernels; OPKILN_CACHE_SIZE sets a "
                 "new daemon's limit",
                 n_evicted);
    cJSON *report = must(cJSON_CreateObject());
    must(cJSON_AddNumberToObject(report, "requests", (double)list->n));
    must(cJSON_AddNumberToObject(report, "compiled", (double)warming.n_compiled));
    must(cJSON_AddNumberToObject(report, "elapsed_ms", (double)(int64_t)(elapsed_s * 1000)));
    return present(args, report, NULL, print_report);
}

enum exit_status command_cache_warm(opkiln_client *client, const struct arguments *args)
{
    const char *rules = args->options[OPT_RULES];
    if (rules && strcmp(rules, "numpy") != 0 && strcmp(rules, "torch") != 0)
        return wrong_usage(args->command, "--rules is numpy or torch, not '%s'", rules);
    if (args->n_words && (args->options[OPT_NAME] || args->options[OPT_DTYPE]))
        return wrong_usage(args->command, "--name and --dtype filter a catalogue, not a file");

    struct wanted_list list = { .end = &list.first };
    enum exit_status status = args->n_words ? EXIT_DONE : wanted_from_catalog(&list, client, args);
    for (int i = 0; i < args->n_words; i++)
        if (wanted_from_file(&list, client, args, args->words[i]) != EXIT_DONE)
            status = EXIT_REFUSED;
    if (status == EXIT_DONE)
        status = warm_all(client, args, &list);
    for (struct wanted *wanted = list.first, *next; wanted; wanted = next) {
        next = wanted->next;
        wanted->free(wanted);
    }
    return status;
}
