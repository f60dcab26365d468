/* The two phases of every operator. */
#pragma once

#include "parameters.h"

aclnnStatus executor_new(const struct operator_entry *entry, const union argument *arguments,
                         uint64_t *workspaceSize, aclOpExecutor **executor);

/* Frees an executor that is not repeatable, whatever the outcome. */
aclnnStatus executor_launch(const struct operator_entry *entry, aclOpExecutor *executor,
                            aclrtStream stream);
