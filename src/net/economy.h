// Finds, during a long download, how few connections keep its speed.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Zero is a new one.
typedef struct {
    unsigned halvings, spells;
    bool is_settled;
    double best_rate;
    // The spell that is being measured.
    double started, last_seen, connection_seconds;
    uint64_t bytes;
} Economy;

size_t economy_limit(const Economy *economy);
// `bytes` have arrived since the last call, on `active` connections.
void economy_observe(Economy *economy, double now, uint64_t bytes, size_t active);
