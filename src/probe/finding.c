#include "probe/finding.h"

void findings_add(Findings *findings, Finding finding)
{
    EACH(const Finding, known, *findings)
        if (same(known->code, finding.code) && same(known->evidence, finding.evidence))
            return;
    PUSH(*findings, finding);
}

const Finding *first_fault(Findings findings)
{
    EACH(const Finding, finding, findings)
        if (finding->is_fault)
            return finding;
    return NULL;
}

bool refuse_findings(Findings findings)
{
    const Finding *fault = first_fault(findings);
    return !fault || fail(same(fault->blame, "driver") && !same(fault->code, "driver-too-old")
                              ? STATUS_DRIVER
                              : STATUS_UNHEALTHY,
                          "%s\n  Fix: %s", fault->evidence, fault->fix);
}
