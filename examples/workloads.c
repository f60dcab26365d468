/* Six tasks from language models, remote sensing and databases, each as one fused kernel. Each is
 * checked against the plain loop that it replaces. bench/workloads.py times them beside NumPy and
 * PyTorch. */
#include <math.h>
#include <opkiln.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TENSOR(dtype, data, ...)                                                                   \
    (&(opkiln_tensor)OPKILN_TENSOR(dtype, data, SHAPE_RANK(__VA_ARGS__),                           \
                                   ((int64_t[]){ __VA_ARGS__ })))
#define SHAPE_RANK(...) (sizeof((int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))

struct input {
    const char *name;
    opkiln_value value;
};

static opkiln_client *client;

static void check(opkiln_status status)
{
    if (status != OPKILN_OK) {
        fprintf(stderr, "workloads: %s\n", opkiln_last_error());
        exit(EXIT_FAILURE);
    }
}

/* The inputs end with an empty one. For masked_select(), returns the length of the result. */
static int64_t evaluate(const char *expression, const struct input *inputs,
                        const opkiln_tensor *out)
{
    const char *names[8];
    opkiln_value values[8];
    size_t n = 0;
    for (; inputs[n].name; n++) {
        names[n] = inputs[n].name;
        values[n] = inputs[n].value;
    }
    int64_t count;
    opkiln_request request = OPKILN_EXPRESSION(expression, names, values, n, out);
    request.count = &count;
    puts(expression);
    check(opkiln_run(client, &request));
    return count;
}

static float random_score(void)
{
    return (float)random() / (float)RAND_MAX;
}

/* The ids have a last axis of 1, so each one decides for a whole row. */
static bool merge_image_tokens(void)
{
    enum { TOKENS = 2048, ROWS = 1024, WIDTH = 3584, IMAGE_TOKEN = 151655, FIRST = 300 };
    static uint16_t embeds[TOKENS][WIDTH], image[ROWS][WIDTH], zeros[WIDTH];
    static int64_t ids[TOKENS];
    for (int i = 0; i < ROWS; i++) {
        ids[FIRST + i] = IMAGE_TOKEN;
        memset(image[i], 1 + i % 100, sizeof image[i]);
    }
    opkiln_tensor *x = TENSOR(OPKILN_BFLOAT16, embeds, 1, TOKENS, WIDTH);
    evaluate("masked_scatter(x, ids == token, image)",
             (struct input[]){
                 { "x", opkiln_tensor_value(x) },
                 { "ids", opkiln_tensor_value(TENSOR(OPKILN_INT64, ids, 1, TOKENS, 1)) },
                 { "token", opkiln_int(IMAGE_TOKEN) },
                 { "image", opkiln_tensor_value(TENSOR(OPKILN_BFLOAT16, image, ROWS, WIDTH)) },
                 { 0 } },
             x);
    bool ok = true;
    for (int i = 0; i < TOKENS; i++)
        ok &= memcmp(embeds[i], ids[i] ? image[i - FIRST] : zeros, sizeof zeros) == 0;
    return ok;
}

/* A set that is used at every step of generation is prepared once. */
static bool suppress_tokens(void)
{
    enum { VOCABULARY = 51865, BANNED = 88, APART = 587 };
    static int64_t ids[VOCABULARY], banned[BANNED];
    static float scores[VOCABULARY], out[VOCABULARY];
    for (int i = 0; i < VOCABULARY; i++) {
        ids[i] = i;
        scores[i] = random_score();
    }
    for (int64_t i = 0; i < BANNED; i++)
        banned[i] = i * APART;
    opkiln_set *set;
    check(opkiln_set_new(client, TENSOR(OPKILN_INT64, banned, BANNED), &set));
    evaluate("where(isin(ids, banned), -inf, scores)",
             (struct input[]){
                 { "ids", opkiln_tensor_value(TENSOR(OPKILN_INT64, ids, VOCABULARY)) },
                 { "banned", opkiln_set_value(set) },
                 { "scores", opkiln_tensor_value(TENSOR(OPKILN_FLOAT32, scores, VOCABULARY)) },
                 { 0 } },
             TENSOR(OPKILN_FLOAT32, out, VOCABULARY));
    opkiln_set_free(set);
    bool ok = true;
    for (int i = 0; i < VOCABULARY; i++)
        ok &= out[i] == (i % APART == 0 && i / APART < BANNED ? -INFINITY : scores[i]);
    return ok;
}

static bool keep_the_top_k(void)
{
    enum { BATCH = 8, VOCABULARY = 151936 };
    static float scores[BATCH * VOCABULARY], out[BATCH * VOCABULARY], kth[BATCH];
    for (int i = 0; i < BATCH * VOCABULARY; i++)
        kth[i / VOCABULARY] = scores[i] = random_score();
    evaluate("masked_fill(x, x < kth, -inf)",
             (struct input[]){
                 { "x", opkiln_tensor_value(TENSOR(OPKILN_FLOAT32, scores, BATCH, VOCABULARY)) },
                 { "kth", opkiln_tensor_value(TENSOR(OPKILN_FLOAT32, kth, BATCH, 1)) },
                 { 0 } },
             TENSOR(OPKILN_FLOAT32, out, BATCH, VOCABULARY));
    bool ok = true;
    for (int i = 0; i < BATCH * VOCABULARY; i++)
        ok &= out[i] == (scores[i] < kth[i / VOCABULARY] ? -INFINITY : scores[i]);
    return ok;
}

/* A grammar engine gives a bit for each token, set where it is allowed. */
static bool apply_a_grammar(void)
{
    enum { BATCH = 64, VOCABULARY = 128000, WORDS = VOCABULARY / 32 };
    static float scores[BATCH * VOCABULARY];
    static uint32_t allowed[BATCH * WORDS];
    for (int i = 0; i < BATCH * WORDS; i++)
        allowed[i] = (uint32_t)mrand48();
    opkiln_tensor *x = TENSOR(OPKILN_FLOAT32, scores, BATCH, VOCABULARY);
    evaluate("masked_fill(x, ~unpackbits(allowed), -inf)",
             (struct input[]){
                 { "x", opkiln_tensor_value(x) },
                 { "allowed", opkiln_tensor_value(TENSOR(OPKILN_INT32, allowed, BATCH, WORDS)) },
                 { 0 } },
             x);
    bool ok = true;
    for (int i = 0; i < BATCH * VOCABULARY; i++)
        ok &= scores[i] == (allowed[i / 32] >> i % 32 & 1 ? 0 : -INFINITY);
    return ok;
}

static bool mask_clouds(void)
{
    enum { SIDE = 5490, REFLECTANCE = 1234 };
    static uint16_t pixels[SIDE * SIDE];
    static uint8_t classes[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) {
        pixels[i] = REFLECTANCE;
        classes[i] = (uint8_t)(i * 2654435761U % 12);
    }
    opkiln_tensor *band = TENSOR(OPKILN_UINT16, pixels, SIDE, SIDE);
    evaluate("masked_fill(band, isin(classes, [3, 8, 9, 10]), 0)",
             (struct input[]){
                 { "band", opkiln_tensor_value(band) },
                 { "classes", opkiln_tensor_value(TENSOR(OPKILN_UINT8, classes, SIDE, SIDE)) },
                 { 0 } },
             band);
    bool ok = true;
    for (int i = 0; i < SIDE * SIDE; i++)
        ok &= pixels[i] ==
              (classes[i] == 3 || (classes[i] >= 8 && classes[i] <= 10) ? 0 : REFLECTANCE);
    return ok;
}

static bool filter_rows(void)
{
    enum { ROWS = 6000000, ROOM = ROWS / 10 };
    static int32_t day[ROWS];
    static double discount[ROWS], quantity[ROWS], price[ROWS], kept[ROOM];
    for (int i = 0; i < ROWS; i++) {
        day[i] = (int32_t)(random() % 2526);
        discount[i] = (double)(random() % 11) / 100;
        quantity[i] = (double)(1 + random() % 50);
        price[i] = i;
    }
    int64_t n_kept = evaluate(
        "masked_select(price, (730 <= day < 1095) & (0.05 <= discount <= 0.07) & (quantity < 24))",
        (struct input[]){
            { "price", opkiln_tensor_value(TENSOR(OPKILN_FLOAT64, price, ROWS)) },
            { "day", opkiln_tensor_value(TENSOR(OPKILN_INT32, day, ROWS)) },
            { "discount", opkiln_tensor_value(TENSOR(OPKILN_FLOAT64, discount, ROWS)) },
            { "quantity", opkiln_tensor_value(TENSOR(OPKILN_FLOAT64, quantity, ROWS)) },
            { 0 } },
        TENSOR(OPKILN_FLOAT64, kept, ROOM));
    int64_t next = 0;
    bool ok = true;
    for (int i = 0; i < ROWS; i++)
        if (day[i] >= 730 && day[i] < 1095 && discount[i] >= 0.05 && discount[i] <= 0.07 &&
            quantity[i] < 24)
            ok &= kept[next++] == price[i];
    return ok && next == n_kept;
}

int main(void)
{
    bool (*const tasks[])(void) = { merge_image_tokens, suppress_tokens, keep_the_top_k,
                                    apply_a_grammar,    mask_clouds,     filter_rows };
    bool all_ok = true;
    check(opkiln_open(NULL, &client));
    for (size_t i = 0; i < sizeof tasks / sizeof *tasks; i++) {
        bool ok = tasks[i]();
        puts(ok ? "  agrees with a plain loop" : "  WRONG");
        all_ok &= ok;
    }
    opkiln_close(client);
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
