/* Plans for the calls that an operation has lately repeated. Inferring and planning a small call
 * cost ten times what running it does. */
#pragma once

#include "call.h"

enum { N_MEMOS = 8, MAX_SIGNATURE_WORDS = 64 };

/* All of a call but its addresses. */
struct signature {
    int n_words;
    int64_t words[MAX_SIGNATURE_WORDS];
};

struct memo {
    struct signature signature;
    bool is_prepared; /* or that was tried */
    int n_users;      /* threads that have released the GIL; while any has, it is not replaced */
    opkiln_plan *plan;
    bool is_brief;
    struct operand result;
};

/* Zero-initialise it. */
struct memos {
    int stream; /* 0; or the input, or -1 for the output, whose length a plan does not depend on */
    struct memo *slots[N_MEMOS];
};

/* NULL, with no exception, for a call that is not known. It will be the next time. */
struct memo *memos_find(struct memos *memos, const struct call *call, PyObject *inputs);

/* Remembers the plan of a call that has just succeeded, if its record allows one. */
void memo_prepare(struct memo *memo, const struct call *call, const struct operand *result);

/* Keeps it from being found again. */
void memo_forget(struct memo *memo);

void memos_fini(struct memos *memos);
