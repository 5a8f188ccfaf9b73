// A stand-in libnvidia-ml.so.1.
#include "standin.h"

int nvmlInit_v2(void)
{
    return apply_fault(__func__);
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    RETURN_IF_FAULT();
    (void)snprintf(version, size, "%s", driver_version());
    return 0;
}

int nvmlShutdown(void)
{
    return apply_fault(__func__);
}
