#include "cli/commands.h"

#include "cli/output.h"

#define PLANNING "install explain export download inspect diff run"
#define TARGETED PLANNING " detect probe doctor"
// `doctor` and `probe` fetch nothing, but repeat these in the command that they prescribe.
#define FETCHING PLANNING " probe doctor"
#define ELSEWHERE PLANNING " detect"

const OptionSpec option_specs[OPTION_COUNT] = {
    [OPTION_GPU] = {"gpu", 0, "GPU", TARGETED,
                    "a GPU to run on: RTX 4090, 8.9, sm_89 or 7.5+; repeatable"},
    [OPTION_DRIVER] = {"driver", 0, "VERSION", TARGETED, "its NVIDIA driver: 580.95.05 or 580"},
    [OPTION_MACHINE] = {"machine", 0, "FILE", FETCHING,
                        "machines as detect --json wrote them; repeatable"},
    [OPTION_CPU] = {"cpu", 0, NULL, TARGETED, "the CPU build; no GPU is expected"},
    [OPTION_OR_CPU] = {"or-cpu", 0, NULL, TARGETED,
                       "the CPU build where no GPU is known or no build fits"},
    [OPTION_BACKEND] = {"backend", 0, "NAME", FETCHING, "one backend: cu126, rocm7.2, xpu or cpu"},
    [OPTION_PYTHON] = {"python", 0, "PATH", TARGETED,
                       "the interpreter (default: the active environment)"},
    [OPTION_PYTHON_VERSION] = {"python-version", 0, "VERSION", ELSEWHERE,
                               "plan for another Python: 3.12"},
    [OPTION_PLATFORM] = {"platform", 0, "linux-x86_64|linux-aarch64|windows-x86_64|macos-arm64",
                         ELSEWHERE, "plan for another platform"},
    [OPTION_GLIBC] = {"glibc", 0, "VERSION", ELSEWHERE,
                      "plan for another glibc (default there: 2.28)"},
    [OPTION_TORCH_INDEX] = {"torch-index", 0, "URL", FETCHING,
                            "the PyTorch index: the folder above cu126/"},
    [OPTION_INDEX_URL] = {"index-url", 0, "URL", FETCHING,
                          "the general index (default: the one pip uses)"},
    [OPTION_FIND_LINKS] = {"find-links", 0, "DIR", FETCHING,
                           "a folder or page of wheels; repeatable"},
    [OPTION_OFFLINE] = {"offline", 0, NULL, FETCHING, "use no network"},
    [OPTION_CHANNEL] = {"channel", 0, "stable|test|nightly", FETCHING, "the release channel"},
    [OPTION_NO_CACHE] = {"no-cache", 0, NULL, TARGETED, "neither read nor fill the cache"},
    [OPTION_JSON] = {"json", 0, NULL, NULL, "print the result, or the error, as JSON"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, NULL, "print no progress and no notes"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, NULL, "print details, and where each came from"},
    [OPTION_HELP] = {"help", 'h', NULL, NULL, "print this help"},
    [OPTION_REQUIREMENT] = {"requirement", 'r', "FILE", "install",
                            "a requirements file; repeatable"},
    [OPTION_VENV] = {"venv", 0, "DIR", "install probe doctor",
                     "this virtual environment; install makes it if absent"},
    [OPTION_DRY_RUN] = {"dry-run", 0, NULL, "install", "print the plan, and change nothing"},
    [OPTION_UPGRADE] = {"upgrade", 'U', NULL, "install",
                        "take the newest build, even if the installed one fits"},
    [OPTION_REPLACE] = {"replace", 0, NULL, "install",
                        "replace an unofficial build; override the pins of installed packages"},
    [OPTION_REPAIR] = {"repair", 0, NULL, "install", "fix what doctor finds"},
    [OPTION_BREAK_SYSTEM_PACKAGES] = {"break-system-packages", 0, NULL, "install",
                                      "install into a Python that the system manages"},
    [OPTION_COMPILE] = {"compile", 0, NULL, "install", "write bytecode for every module"},
    [OPTION_NO_PROBE] = {"no-probe", 0, NULL, "install doctor run",
                         "do not import torch or run kernels"},
    [OPTION_FULL] = {"full", 0, NULL, "probe doctor",
                     "also try the three allocators and torch.compile"},
    [OPTION_REPEAT] = {"repeat", 0, "N", "probe doctor",
                       "run each cell N times, in fresh processes"},
    [OPTION_VERIFY] = {"verify", 0, NULL, "inspect",
                       "read every byte, and check it against RECORD"},
    [OPTION_LIBRARIES] = {"libraries", 0, NULL, "inspect diff",
                          "read the libraries of a remote wheel, however large"},
    [OPTION_FORMAT] = {"format", 0, "pylock|requirements|constraints|uv|index-url", "export",
                       "what to print"},
    [OPTION_DEST] = {"dest", 'd', "DIR", "download", "the folder for the wheels"},
};

static const CommandSpec commands[] = {
    {"install", install_command, "[SPEC...]", 0, SIZE_MAX,
     "detect, choose, check, install and probe",
     "install --venv .venv torch torchvision\ninstall --gpu 7.5+ --driver 580 -r requirements.txt"},
    {"explain", explain_command, "[SPEC...]", 0, SIZE_MAX,
     "show the build that install would choose, and why",
     "explain\nexplain --offline --gpu 'GTX 1060' --driver 580.95.05"},
    {"detect", detect_command, "", 0, 0, "describe this machine", "detect --json > machine.json"},
    {"inspect", inspect_command, "WHEEL...", 1, SIZE_MAX,
     "show what a wheel holds: a path, a URL or name==version",
     "inspect torch==2.14.1 --backend cu126 --gpu 6.1\ninspect --verify wheels/*.whl"},
    {"diff", diff_command, "WHEEL WHEEL", 2, 2, "show what changed between two wheels",
     "diff nvidia-cudnn-cu12==9.5.1.17 nvidia-cudnn-cu12==9.7.0.66"},
    {"probe", probe_command, "", 0, 0, "run kernels in the installed torch",
     "probe --full --repeat 3"},
    {"doctor", doctor_command, "", 0, 0, "audit and probe the environment, and name the fix",
     "doctor\ndoctor --no-probe --gpu H100 --driver 580"},
    {"run", run_steered_command, "-- COMMAND...", 1, SIZE_MAX,
     "run pip or uv so that it can choose only builds that fit",
     "run -- pip install sentence-transformers\nrun -- uv pip install -r requirements.txt"},
    {"export", export_command, "--format FORMAT [SPEC...]", 0, SIZE_MAX,
     "print the plan for another tool", "export --format pylock torch torchvision > pylock.toml"},
    {"download", download_command, "-d DIR [SPEC...]", 0, SIZE_MAX,
     "save checked wheels for a machine with no network",
     "download -d wheels --machine machine.json"},
    {"cache", cache_command, "dir|size|prune|clean", 1, 1, "show or empty the cache", "cache size"},
    {"completion", completion_command, "bash|zsh|fish", 1, 1, "print a shell's completion script",
     "completion bash"},
};
const struct CommandSpecs command_specs = {commands, COUNT(commands)};

bool command_takes(const CommandSpec *command, const OptionSpec *option)
{
    return !option->commands || has_word(option->commands, command->name);
}

Strings choices_in(const char *value)
{
    return value && strchr(value, '|') ? split(value, "|") : (Strings){0};
}

const char *usage_of(const CommandSpec *command)
{
    return format("torchpick %s [OPTION...]%s%s", command->name, *command->operands ? " " : "",
                  command->operands);
}

static void print_option(const OptionSpec *option)
{
    const char *usage =
        format("%s--%s%s%s", option->letter ? format("-%c, ", option->letter) : "", option->name,
               option->value ? " " : "", option->value ? option->value : "");
    print("  %-26s%s %s", usage, strlen(usage) > 26 ? format("\n%28s", "") : "", option->help);
}

// Those of the options from `first` up to `end` that the command takes.
static void print_options(const CommandSpec *command, const char *title, Option first, Option end)
{
    for (Option which = first; which < end; which++) {
        if (!command_takes(command, &option_specs[which]))
            continue;
        if (title)
            print("\n%s:", title);
        title = NULL;
        print_option(&option_specs[which]);
    }
}

static void print_overview(void)
{
    print("torchpick installs the PyTorch build that really runs on a machine, and proves it.\n\n"
          "Usage: torchpick COMMAND [OPTION...]\n");
    EACH(const CommandSpec, command, command_specs)
        print("  %-11s %s", command->name, command->help);
    print("\nExamples:\n"
          "  torchpick install --venv .venv\n"
          "  torchpick explain --gpu 'RTX 4090' --driver 580\n"
          "  torchpick doctor\n\n"
          "`torchpick COMMAND --help` lists a command's options.\n"
          "`torchpick --version` gives the version, and the date of its records.");
}

void print_help(const CommandSpec *command)
{
    if (!command) {
        print_overview();
        return;
    }
    print("Usage: %s\n\n%c%s.", usage_of(command), *command->help - 'a' + 'A', command->help + 1);
    print_options(command, "Options", OPTION_HELP + 1, OPTION_COUNT);
    print_options(command, "Hardware", OPTION_GPU, OPTION_PYTHON);
    print_options(command, "Python", OPTION_PYTHON, OPTION_TORCH_INDEX);
    print_options(command, "Sources", OPTION_TORCH_INDEX, OPTION_JSON);
    print_options(command, "Output", OPTION_JSON, OPTION_HELP + 1);
    if (command_takes(command, &option_specs[OPTION_GPU]))
        print(
            "\nOptions from Hardware on also read a variable: TORCHPICK_GPU for --gpu, and so on.");
    print("\nExamples:\n  torchpick %s", join(split(command->examples, "\n"), "\n  torchpick "));
}
