#include "net/economy.h"

#include "base/process.h"
#include "net/http.h"

#define SPELL_SECONDS 5
#define MAX_HALVINGS 3
// A trial that fails costs half a spell, which a short download should not pay.
#define SPELLS_BEFORE_TRIAL 4
// Lines change, so what was learnt is forgotten.
#define SPELLS_REMEMBERED 60

size_t economy_limit(const Economy *economy)
{
    return (size_t)MAX_CONNECTIONS >> economy->halvings;
}

static void judge_spell(Economy *economy, double seconds)
{
    double rate = (double)economy->bytes / seconds;
    // Idle connections mean that the disk or the processor set the rate, not the line.
    bool was_busy = economy->connection_seconds / seconds > 0.6 * (double)economy_limit(economy);
    economy->best_rate = LARGER(economy->best_rate, rate);
    if (++economy->spells == SPELLS_REMEMBERED) {
        *economy = (Economy){0};
    } else if (economy->halvings && rate < 0.97 * economy->best_rate) {
        economy->halvings--;
        economy->is_settled = true;
    } else if (was_busy && !economy->is_settled && economy->spells >= SPELLS_BEFORE_TRIAL) {
        economy->halvings = SMALLER(economy->halvings + 1, MAX_HALVINGS);
    }
}

void economy_observe(Economy *economy, double now, uint64_t bytes, size_t active)
{
    economy->bytes += bytes;
    economy->connection_seconds += (now - economy->last_seen) * (double)active;
    economy->last_seen = now;
    // A spell counts only once the connections over the limit have finished.
    bool counts = economy->started > 0 && active <= economy_limit(economy);
    if (counts && now - economy->started < deadline_seconds(SPELL_SECONDS))
        return;
    if (counts)
        judge_spell(economy, now - economy->started);
    economy->started = economy->last_seen = now;
    economy->connection_seconds = 0;
    economy->bytes = 0;
}
