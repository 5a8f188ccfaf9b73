#include "base/arena.h"
#include "net/economy.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TICK 0.05

// Rates are in MB/s.
typedef struct {
    double line, connection;
    size_t demand; // the most requests that the readers keep going
} Network;

typedef struct {
    Economy economy;
    double now, megabytes;
} Download;

static size_t run_for(Download *download, int seconds, Network network)
{
    for (int tick = 0; tick < seconds / TICK; tick++) {
        size_t active = SMALLER(economy_limit(&download->economy), network.demand);
        double arrived = SMALLER(network.line, network.connection * (double)active) * TICK;
        download->megabytes += arrived;
        download->now += TICK;
        economy_observe(&download->economy, download->now, (uint64_t)(arrived * 1e6), active);
    }
    return economy_limit(&download->economy);
}

static void a_slow_line_gets_few_connections(void **unused)
{
    (void)unused;
    assert_int_equal(run_for(&(Download){0}, 19, (Network){10, 100, 32}), 32);
    assert_int_equal(run_for(&(Download){0}, 60, (Network){10, 100, 32}), 4);
}

static void as_many_stay_as_the_line_needs(void **unused)
{
    (void)unused;
    assert_int_equal(run_for(&(Download){0}, 60, (Network){10, 1, 32}), 16);
    Download capped = {0};
    assert_int_equal(run_for(&capped, 120, (Network){1000, 1, 32}), 32);
    assert_true(capped.megabytes > 0.97 * 32 * 120);
}

static void a_slow_disk_says_nothing_of_the_line(void **unused)
{
    (void)unused;
    assert_int_equal(run_for(&(Download){0}, 60, (Network){1000, 12, 3}), 32);
}

static void connections_come_back_when_the_network_changes(void **unused)
{
    (void)unused;
    Download throttled = {0}, freed = {0};
    run_for(&throttled, 60, (Network){10, 100, 32});
    assert_int_equal(run_for(&throttled, 30, (Network){10, 0.2, 32}), 32);
    run_for(&freed, 60, (Network){10, 3, 32});
    assert_int_equal(run_for(&freed, 300, (Network){1000, 3, 32}), 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_line_gets_few_connections),
        cmocka_unit_test(as_many_stay_as_the_line_needs),
        cmocka_unit_test(a_slow_disk_says_nothing_of_the_line),
        cmocka_unit_test(connections_come_back_when_the_network_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
