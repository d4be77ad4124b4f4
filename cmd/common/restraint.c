#include "common/restraint.h"

#include "common/command.h"

#include <fcntl.h>

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"
#define FIRST_TO_DIE "1000"

static struct budget *budget;
static char inherited_score[16];

static void write_score(const char *score)
{
    scoped_fd const int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
    if (fd >= 0 && *score)
        dprintf(fd, "%s", score);
}

void restraint_begin(uint64_t memory_bytes)
{
    sk_error error;
    scoped_fd const int fd = open(OOM_SCORE_FILE, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && read(fd, inherited_score, sizeof inherited_score - 1) > 0)
        write_score(FIRST_TO_DIE);
    if (!(budget = budget_open(memory_bytes, true, &error)))
        exit(trouble("%s", error.message));
}

void restraint_lift(void)
{
    write_score(inherited_score);
}

struct budget *command_budget(void)
{
    return budget;
}

void remark_on_sacrifices(void)
{
    scoped_text struct text line = { 0 };
    if (budget_take_remark(budget, &line))
        remark("%s", text_string(&line));
}
