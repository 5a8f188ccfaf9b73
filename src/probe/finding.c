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

const Finding *fault_blaming(Findings findings, const char *blames)
{
    EACH(const Finding, finding, findings)
        if (finding->is_fault && has_word(blames, finding->blame))
            return finding;
    return NULL;
}

bool refuse_findings(Findings findings)
{
    const Finding *driver = fault_blaming(findings, "driver"),
                  *fault = driver ? driver : first_fault(findings);
    return !fault || fail(driver ? STATUS_DRIVER : STATUS_UNHEALTHY, "%s\n  Fix: %s",
                          fault->evidence, fault->fix);
}
