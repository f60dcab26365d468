/* For test_faults_memory.py. For each line that it reads, a client's whole life; it prints "ok" if
 * every answer was right, and otherwise the first error. */
#include <opkiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 64 };

static void require(bool is_right)
{
    if (!is_right) {
        puts("a wrong answer");
        exit(1);
    }
}

static void read_listing(void *n_found, const char *json)
{
    *(int *)n_found += strstr(json, "\"IsNan\"") != NULL;
}

static opkiln_status use(opkiln_client *client, opkiln_set **set, opkiln_plan **plan)
{
    int64_t shape[] = { N };
    int32_t *values = NULL;
    bool mask[N];
    opkiln_status status = opkiln_alloc(client, N * sizeof *values, (void **)&values);
    for (int i = 0; !status && i < N; i++)
        values[i] = i * 1000003;
    opkiln_tensor x = OPKILN_TENSOR(OPKILN_INT32, values, 1, shape);
    opkiln_tensor out = OPKILN_TENSOR(OPKILN_BOOL, mask, 1, shape);
    status = status ? status : opkiln_set_new(client, &x, set);
    opkiln_value inputs[] = { opkiln_tensor_value(&x), opkiln_set_value(*set) };
    opkiln_request request = OPKILN_REQUEST("IsIn", inputs, 2, &out);
    status = status ? status : opkiln_prepare(client, &request, plan);
    request.flags = OPKILN_SERVED;
    for (int is_served = 0; !status && is_served < 2; is_served++) {
        memset(mask, 0, sizeof mask);
        status =
            is_served ? opkiln_run(client, &request) : opkiln_plan_run(*plan, inputs, &out, NULL);
        require(!memchr(mask, status != OPKILN_OK, sizeof mask));
    }
    int n_found = 0;
    status = status
                 ? status
                 : opkiln_call(client, "ListOps", "{\"name\":\"IsNan\"}", read_listing, &n_found);
    require(status || n_found == 1);
    return status;
}

int main(void)
{
    while (getchar() != EOF) {
        opkiln_client *client = NULL;
        opkiln_set *set = NULL;
        opkiln_plan *plan = NULL;
        opkiln_status status = opkiln_open(NULL, &client);
        status = status ? status : use(client, &set, &plan);
        opkiln_plan_free(plan);
        opkiln_set_free(set);
        opkiln_close(client);
        if (status)
            printf("%s: %s\n", opkiln_status_name(status), opkiln_last_error());
        else
            puts("ok");
        fflush(stdout);
    }
    return 0;
}
