// Plans, probes and findings, in words and as JSON.
#pragma once

#include "probe/probe.h"
#include "resolver/plan.h"

// Where pip would find the build; NULL if that is no index.
const char *build_index_url(const Build *build, const Sources *sources);
// Fills "target", "choice", "rejected", "packages" and the notes of the result.
void plan_to_result(const Plan *plan, const Sources *sources);
void report_plan_notes(const Plan *plan);

void print_matrix(const Probe *probe);
// Only the cells that failed or were skipped.
void print_exceptions(const Probe *probe);
// For a probe without faults.
const char *verdict_text(const Probe *probe);
Json *probe_json(const Probe *probe);
// Prints them, and fills "findings" of the result.
void show_findings(Findings findings);
