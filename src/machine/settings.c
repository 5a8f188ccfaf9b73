#include "machine/settings.h"

#include "base/files.h"
#include "base/ini.h"
#include "base/map.h"
#include "base/path.h"
#include "base/process.h"
#include "net/http.h"
#include "net/url.h"
#include "packaging/requirement.h"

#include <stdlib.h>

typedef struct {
    const char *value, *file;
} Configured;

// By "section.key". A later file replaces an earlier one's value.
static Map configured;
static Strings sections;

static void load_file(const char *folder, const char *name)
{
    const char *path = folder ? path_join(folder, name) : NULL;
    Str text;
    if (!path || !read_file(path, MIB, &text))
        return;
    IniEntries entries = ini_parse(text, "=:", true);
    EACH(const IniEntry, entry, entries) {
        Str key = str(entry->key);
        take(&key, "--");
        map_put(&configured, format("%s.%s", lower_case(entry->section), normal_name(key)),
                allocate_copy(&(Configured){entry->value, path}, sizeof(Configured)));
    }
}

void settings_load(const char *prefix, bool is_download)
{
    const char *named = variable("PIP_CONFIG_FILE"), *home = variable("HOME");
    const char *shared = variable("XDG_CONFIG_DIRS"), *own = variable("XDG_CONFIG_HOME");
    configured = (Map){0};
    sections = split(is_download ? "download install global" : "install global", " ");
    if (same(named, "/dev/null"))
        return;
    Strings folders = split(shared ? shared : "/etc/xdg", ":");
    EACH(const char *, folder, folders)
        load_file(*folder, "pip/pip.conf");
    load_file("/etc", "pip.conf");
    if (!named || !file_exists(named)) {
        load_file(home, ".pip/pip.conf");
        load_file(own ? own : home, own ? "pip/pip.conf" : ".config/pip/pip.conf");
    }
    load_file(prefix, "pip.conf");
    load_file(named ? "" : NULL, named);
}

const char *setting(const char *variables, const char *keys)
{
    Configured found = {0};
    Strings names = split(variables, " "), spellings = split(keys, " ");
    EACH(const char *, name, names)
        if (!found.value)
            found = (Configured){variable(*name), *name};
    EACH(const char *, section, sections)
        for (size_t i = 0; i < spellings.count && !found.value; i++) {
            const Configured *entry =
                map_get(&configured, format("%s.%s", *section, spellings.items[i]));
            if (entry && *entry->value)
                found = *entry;
        }
    if (found.value)
        report(LEVEL_DETAIL, "%s = %s (from %s)", keys ? spellings.items[0] : found.file,
               mask_login(found.value), found.file);
    return found.value;
}

static const char *system_ca_file(void)
{
    static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                          "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; i < COUNT(bundles); i++)
        if (file_exists(bundles[i]))
            return bundles[i];
    return NULL;
}

static const char *from_home(const char *path)
{
    return path && starts_with(path, "~/") && variable("HOME")
               ? path_join(variable("HOME"), path + 2)
               : path;
}

static bool apply_trust(NetSettings *net)
{
    const char *trusted = setting("PIP_CERT", "cert");
    trusted = from_home(trusted ? trusted
                                : setting("SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE", NULL));
    bool is_folder = trusted && file_info(trusted).is_folder;
    net->ca_folder = is_folder ? trusted : setting("SSL_CERT_DIR", NULL);
    net->ca_file = is_folder ? NULL : trusted ? trusted : system_ca_file();
    net->client_certificate = from_home(setting("PIP_CLIENT_CERT SSL_CLIENT_CERT", "client-cert"));
    return !net->client_certificate || file_exists(net->client_certificate) ||
           fail(STATUS_USAGE, "the client certificate %s does not exist", net->client_certificate);
}

static int number_setting(const char *variables, const char *keys, int usual, int least)
{
    const char *text = setting(variables, keys);
    bool is_number = text && consists_of(text, DIGITS ".");
    if (text && !is_number)
        report(LEVEL_WARNING, "%s = %s is no number, so %d is used", split(keys, " ").items[0],
               text, usual);
    long value = is_number ? strtol(text, NULL, 10) : usual;
    return (int)SMALLER(LARGER(value, least), 100000);
}

static void apply_netrc(NetSettings *net)
{
    const char *named = setting("NETRC", NULL), *path = from_home(named ? named : "~/.netrc");
    Str bytes;
    if (!read_file(path, MIB, &bytes)) {
        if (named || file_exists(path))
            report(LEVEL_WARNING, "no logins are read: %s", last_error()->message);
        return;
    }
    report(LEVEL_DETAIL, "Logins come from %s", path);
    // libcurl knows no byte-order marks, and reads the file anew for each request.
    Str text = decode_text(bytes);
    net->netrc = text.size == bytes.size && file_info(path).is_file ? path : memory_file(text);
    Strings words = split(str_copy(text), SPACES "\"");
    for (size_t i = 1; i < words.count; i++)
        if (str_is_any_case(str(words.items[i - 1]), "login"))
            PUSH(net->netrc_users, words.items[i]);
}

bool settings_apply_to_network(void)
{
    NetSettings *net = &net_settings;
    const char *proxy = setting("PIP_PROXY", "proxy");
    net->http_proxy = proxy ? proxy : setting("http_proxy HTTP_PROXY all_proxy ALL_PROXY", NULL);
    net->https_proxy = proxy ? proxy : setting("https_proxy HTTPS_PROXY all_proxy ALL_PROXY", NULL);
    // libcurl reads this itself; asking shows it under -v.
    setting("no_proxy NO_PROXY", NULL);
    apply_netrc(net);
    net->stall_seconds = deadline_seconds(number_setting(
        "PIP_TIMEOUT PIP_DEFAULT_TIMEOUT UV_HTTP_TIMEOUT", "timeout default-timeout", 30, 1));
    net->retries = number_setting("PIP_RETRIES UV_HTTP_RETRIES", "retries", 6, 0);
    return apply_trust(net);
}

void settings_warn_of_ignored(void)
{
    static const char *const ignored[][3] = {
        {"PIP_EXTRA_INDEX_URL", "extra-index-url", "name PyTorch's index with --torch-index"},
        {"PIP_TRUSTED_HOST", "trusted-host", "TLS is always verified; set SSL_CERT_FILE"},
        {"PIP_TARGET", "target", "use --venv or --python"},
        {"PIP_USER", "user", "use --venv or --python"},
        {"PIP_KEYRING_PROVIDER", "keyring-provider", "put the login in ~/.netrc"},
        {"UV_OFFLINE", NULL, "use --offline"},
        {"UV_TORCH_BACKEND", NULL, "use --backend"},
    };
    for (size_t i = 0; i < COUNT(ignored); i++) {
        const char *value = setting(ignored[i][0], ignored[i][1]);
        if (value && !has_word("0 false no off", lower_case(value)))
            report(LEVEL_WARNING, "%s is set, but torchpick ignores it: %s",
                   variable(ignored[i][0]) ? ignored[i][0] : format("pip.conf's %s", ignored[i][1]),
                   ignored[i][2]);
    }
}
