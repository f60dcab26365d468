/* opkiln explain */
#include "invocation.h"
#include "output.h"
#include "query.h"

static void add_line(struct table *table, const char *label, const cJSON *value)
{
    table_add(table, "%s", label);
    table_add_json(table, value);
}

static void print_explanation(const cJSON *reply)
{
    const cJSON *record = field(reply, "record"), *plan = field(reply, "plan"), *operand;
    struct table table = { .n_columns = 2 };
    if (record) {
        puts("Record");
        add_line(&table, "operator", field(record, "op_name"));
        table_add(&table, "inputs");
        table_add_each(&table, field(record, "inputs"), "name");
        add_line(&table, "row", field(plan, "row"));
        table_print(&table, "  ");
        putchar('\n');
    }
    puts("Plan");
    add_line(&table, "result dtype", field(plan, "dtype"));
    add_line(&table, "result shape", field(plan, "shape"));
    add_line(&table, "result format", field(plan, "format"));
    add_line(&table, "elements", field(plan, "elements"));
    add_line(&table, "merged extents", field(plan, "extents"));
    cJSON_ArrayForEach (operand, field(plan, "operands")) {
        table_add(&table, "strides of %s (%s)", text_of(field(operand, "name")),
                  text_of(field(operand, "dtype")));
        table_add_json(&table, field(operand, "strides"));
    }
    add_line(&table, "kernel", field(plan, "kernel"));
    add_line(&table, "scalars", field(plan, "scalars"));
    table_add(&table, "target");
    table_add(&table, "%s (%s)", text_of(field(plan, "cpu")), text_of(field(plan, "isa")));
    table_print(&table, "  ");

    /* LLVM's output holds no user's text, so it needs no escapes. */
    if (field(plan, "kernel"))
        printf("\nLLVM IR\n%s\nAssembly\n%s", text_of(field(reply, "ir")),
               text_of(field(reply, "assembly")));
    else
        puts("\nThere are no elements, so no kernel is needed.");
}

enum exit_status command_explain(opkiln_client *client, const struct arguments *args)
{
    struct invocation invocation;
    cJSON *reply = NULL;
    enum exit_status status =
        invocation_init(&invocation, client, args, invocation_has_expression(args), false);
    if (status == EXIT_DONE)
        status = invocation_check(
            &invocation, opkiln_explain(client, &invocation.request, collect_reply, &reply));
    if (status == EXIT_DONE)
        status = present(args, reply, NULL, print_explanation);
    invocation_fini(&invocation);
    return status;
}
