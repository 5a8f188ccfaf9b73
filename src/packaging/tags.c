#include "packaging/tags.h"

#define MAX_FILE_NAME 255
// Every Mac that runs today's torch has at least this.
#define MACOS_VERSION 15
#define ANY_PLATFORM 1000

bool wheel_name_parse(const char *file, WheelName *wheel)
{
    Str rest = str(file), parts[6];
    if (!ends_with(file, ".whl") || rest.size > MAX_FILE_NAME ||
        !consists_of(file, LETTERS DIGITS "._-+!"))
        return false;
    rest.size -= strlen(".whl");
    size_t count = 0;
    while (rest.size && count < COUNT(parts))
        if (!(parts[count++] = take_field(&rest, '-')).size)
            return false;
    if (rest.size || count < 5 || ends_with(file, "-.whl") || !is_valid_name(parts[0]))
        return false;
    *wheel = (WheelName){
        .file = file,
        .name = normal_name(parts[0]),
        .version = version_parse(parts[1]),
        .pythons = lower_case(str_copy(parts[count - 3])),
        .abis = lower_case(str_copy(parts[count - 2])),
        .platforms = lower_case(str_copy(parts[count - 1])),
    };
    if (count == 6 && !take_number(&parts[2], &wheel->build))
        return false;
    wheel->build_suffix = count == 6 ? format(" %.*s", SLICE(parts[2])) : "";
    return wheel->version;
}

const char *wheel_tags_text(const WheelName *wheel)
{
    return format("%s-%s-%s", wheel->pythons, wheel->abis, wheel->platforms);
}

const char *abi_python_text(const Abi *abi)
{
    return format("3.%d%s", abi->minor, abi->free_threaded ? "t" : "");
}

// Takes "<prefix><number>", and gives how far the number is below `newest`; negative if above.
static int take_age(Str *rest, const char *prefix, int newest)
{
    uint64_t number;
    if (!take(rest, prefix) || !take_number(rest, &number) || number > (uint64_t)newest)
        return -1;
    return newest - (int)number;
}

static int age_of(Str tag, const char *prefix, int newest, const char *suffix)
{
    int age = take_age(&tag, prefix, newest);
    return str_is(tag, suffix) ? age : -1;
}

static int linux_rank(Str tag, const Abi *abi)
{
    static const struct {
        const char *name;
        int glibc;
    } legacy[] = {{"manylinux1", 5}, {"manylinux2010", 12}, {"manylinux2014", 17}};
    const char *suffix = format("_%s", abi->platform + strlen("linux-"));
    int oldest = same(suffix, "_x86_64") ? 5 : 17;
    if (str_is(tag, format("linux%s", suffix)))
        return ANY_PLATFORM - 1;
    if (abi->musl)
        return age_of(tag, "musllinux_1_", abi->musl, suffix);
    for (size_t i = 0; i < COUNT(legacy); i++)
        if (legacy[i].glibc >= oldest && str_is(tag, format("%s%s", legacy[i].name, suffix)))
            return abi->glibc < legacy[i].glibc ? -1 : 2 * (abi->glibc - legacy[i].glibc) + 1;
    int age = age_of(tag, "manylinux_2_", abi->glibc, suffix);
    return age < 0 || abi->glibc - age < oldest ? -1 : 2 * age;
}

static int macos_rank(Str tag)
{
    int age = take_age(&tag, "macosx_", MACOS_VERSION);
    if (age < 0 || !take(&tag, "_") || !take_while(&tag, DIGITS).size)
        return -1;
    return str_is(tag, "_arm64") ? 2 * age : str_is(tag, "_universal2") ? 2 * age + 1 : -1;
}

int platform_rank(const char *tag, const Abi *abi)
{
    if (same(tag, "any"))
        return ANY_PLATFORM;
    if (starts_with(abi->platform, "linux-"))
        return linux_rank(str(tag), abi);
    if (same(abi->platform, "macos-arm64"))
        return macos_rank(str(tag));
    return same(abi->platform, "windows-x86_64") && same(tag, "win_amd64") ? 0 : -1;
}

static int pair_rank(Str python, Str tag, const Abi *abi, bool any_platform)
{
    int cpython_age = age_of(python, "cp3", abi->minor, "");
    if (str_is(tag, "none")) {
        int age = age_of(python, "py3", abi->minor, "");
        int generic = str_is(python, "py3") ? 101 : age < 0 ? -1 : 100 + 2 * age;
        return cpython_age == 0 ? 2 : generic;
    }
    if (any_platform || cpython_age < 0)
        return -1;
    if (str_is(tag, abi->free_threaded ? "abi3t" : "abi3"))
        return cpython_age == 0 ? 1 : abi->minor - cpython_age >= 2 ? 2 + cpython_age : -1;
    const char *flags = abi->free_threaded ? "t" : abi->minor < 8 ? "m" : "";
    return cpython_age == 0 && age_of(tag, "cp3", abi->minor, flags) == 0 ? 0 : -1;
}

static int better(int left, int right)
{
    return left < 0 ? right : right < 0 ? left : SMALLER(left, right);
}

int python_rank(const WheelName *wheel, const Abi *abi, bool any_platform)
{
    int best = -1;
    for (Str pythons = str(wheel->pythons); pythons.size;) {
        Str python = take_field(&pythons, '.');
        for (Str abis = str(wheel->abis); abis.size;)
            best = better(best, pair_rank(python, take_field(&abis, '.'), abi, any_platform));
    }
    return best;
}

int wheel_rank(const WheelName *wheel, const Abi *abi)
{
    int best = -1;
    for (Str tags = str(wheel->platforms); tags.size;) {
        Str tag = take_field(&tags, '.');
        bool any = str_is(tag, "any");
        int python = python_rank(wheel, abi, any);
        int platform = python < 0 ? -1 : platform_rank(str_copy(tag), abi);
        if (platform >= 0)
            best = better(best, (any * 1000 + python) * (ANY_PLATFORM + 1) + platform);
    }
    return best;
}
