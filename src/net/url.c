#include "net/url.h"

#include "base/path.h"
#include "base/threads.h"

#include <curl/curl.h>

// Deeper folders share a login, so that a long path costs no more than a short one.
#define LOGIN_DEPTH 16

static Monitor logins_lock = MONITOR_INIT;
static Map logins; // "https://host:443/a/b" to "user:password" or "user", as the URL spelled it

static const char *part_of(CURLU *parsed, CURLUPart part, unsigned flags)
{
    char *value = NULL;
    curl_url_get(parsed, part, &value, flags);
    const char *copy = value ? str_copy(str(value)) : NULL;
    curl_free(value);
    return copy;
}

static const char *part_of_text(const char *url, CURLUPart part, unsigned flags)
{
    CURLU *parsed = curl_url();
    const char *value =
        curl_url_set(parsed, CURLUPART_URL, url, 0) ? NULL : part_of(parsed, part, flags);
    curl_url_cleanup(parsed);
    return value ? value : "";
}

static const char *decode(const char *text)
{
    char *decoded = curl_easy_unescape(NULL, text, 0, NULL);
    const char *copy = str_copy(str(decoded ? decoded : ""));
    curl_free(decoded);
    return copy;
}

const char *url_origin(const char *url)
{
    return lower_case(format("%s://%s:%s", part_of_text(url, CURLUPART_SCHEME, 0),
                             part_of_text(url, CURLUPART_HOST, 0),
                             part_of_text(url, CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

// The URL's origin, then each folder down to the URL itself.
static Strings login_scopes(const char *url)
{
    Strings scopes = {0};
    PUSH(scopes, url_origin(url));
    for (Str rest = str(url_path(url));
         take_while(&rest, "/"), rest.size && scopes.count <= LOGIN_DEPTH;) {
        const char *scope = format("%s/%s", LAST(scopes), str_copy(take_until(&rest, "/")));
        PUSH(scopes, scope);
    }
    return scopes;
}

// One host may have a login for each repository. An index's files often lie beside its pages, so a
// login also serves the folders above it that have none yet.
static void remember_login(const char *url, const char *login)
{
    Strings scopes = login_scopes(url);
    monitor_enter(&logins_lock);
    EACH(const char *, scope, scopes)
        if (scope == &LAST(scopes) || !map_get(&logins, *scope))
            map_put(&logins, *scope, login);
    monitor_leave(&logins_lock);
}

static const char *strip_login(CURLU *parsed)
{
    const char *user = part_of(parsed, CURLUPART_USER, 0);
    const char *password = part_of(parsed, CURLUPART_PASSWORD, 0);
    curl_url_set(parsed, CURLUPART_USER, NULL, 0);
    curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(parsed, CURLUPART_FRAGMENT, NULL, 0);
    const char *url = part_of(parsed, CURLUPART_URL, 0);
    if (user && url)
        remember_login(url, password ? format("%s:%s", user, password) : user);
    return url;
}

void url_forget_logins(void)
{
    monitor_enter(&logins_lock);
    logins = (Map){0};
    monitor_leave(&logins_lock);
}

const char *url_resolve(const char *base, const char *reference)
{
    CURLU *parsed = curl_url();
    unsigned flags = CURLU_URLENCODE | CURLU_ALLOW_SPACE;
    bool ok = (!base || !curl_url_set(parsed, CURLUPART_URL, base, 0)) &&
              !curl_url_set(parsed, CURLUPART_URL, reference, strchr(reference, ' ') ? flags : 0);
    const char *url = ok ? strip_login(parsed) : NULL;
    curl_url_cleanup(parsed);
    if (url && url_is_local(url))
        return !base || url_is_local(base) ? url : NULL;
    return url && (starts_with(url, "http://") || starts_with(url, "https://")) ? url : NULL;
}

const char *url_encode_path(const char *path)
{
    Buffer encoded = {0};
    for (; *path; path++)
        append(&encoded, strchr(LETTERS DIGITS "/-._~", *path) ? "%c" : "%%%02X", (uint8_t)*path);
    return buffer_text(&encoded);
}

const char *url_adopt(const char *location)
{
    if (strstr(location, "://"))
        return url_resolve(NULL, location);
    return format("file://%s", url_encode_path(path_absolute(location)));
}

bool url_is_local(const char *url)
{
    return starts_with(url, "file:");
}

const char *url_path(const char *url)
{
    return part_of_text(url, CURLUPART_PATH, 0);
}

const char *url_local_path(const char *url)
{
    return decode(url_path(url));
}

const char *url_file_name(const char *url)
{
    const char *name = path_name(str_copy((Str){url, strcspn(url, "?#")}));
    return strchr(name, '%') ? decode(name) : name;
}

const char *url_without_slash(const char *url)
{
    Str text = str(url);
    while (text.size && text.data[text.size - 1] == '/')
        text.size--;
    return str_copy(text);
}

static const char *spelled_login(const char *url)
{
    monitor_enter(&logins_lock);
    Strings scopes = logins.count ? login_scopes(url) : (Strings){0};
    const char *login = NULL;
    while (!login && scopes.count)
        login = map_get(&logins, scopes.items[--scopes.count]);
    monitor_leave(&logins_lock);
    return login;
}

const char *url_login(const char *url)
{
    const char *login = spelled_login(url);
    return login ? decode(login) : NULL;
}

const char *url_with_login(const char *url)
{
    const char *login = spelled_login(url);
    Str rest = str(url);
    Str scheme = take_field(&rest, ':');
    return login ? format("%.*s://%s@%s", SLICE(scheme), login, rest.data + 2) : url;
}

const char *mask_login(const char *address)
{
    const char *at = strrchr(address, '@');
    Str rest = str(address);
    take_while(&rest, LETTERS DIGITS);
    int kept = take(&rest, "://") ? (int)(rest.data - address) : 0;
    bool is_path = *address == '/' && !strstr(address, "://");
    return at && !is_path ? format("%.*s****%s", kept, address, at) : address;
}

static void append_masked_query(Buffer *masked, Str query)
{
    while (query.size) {
        Str pair = take_field(&query, '&');
        bool named = memchr(pair.data, '=', pair.size);
        Str name = take_field(&pair, '=');
        append(masked, "%.*s%s****%s", named ? (int)name.size : 0, name.data, named ? "=" : "",
               query.size ? "&" : "");
    }
}

// Up to and including its @. A user may be DOMAIN\name.
static bool take_login(Str *rest)
{
    Str scan = *rest, word = take_until(&scan, SPACES "\"");
    scan = word;
    // A mistyped password may hold a slash, so an @ counts wherever a colon precedes it.
    Str authority = take_until(&scan, "/");
    size_t size = memchr(authority.data, ':', authority.size) ? word.size : authority.size;
    while (size && word.data[size - 1] != '@')
        size--;
    *rest = str_from(*rest, size);
    return size;
}

const char *mask_secrets(const char *text)
{
    Buffer masked = {0};
    Str rest = str(text);
    for (const char *start = text; take_past(&rest, "://"); start = text = rest.data) {
        append_slice(&masked, (Str){start, (size_t)(rest.data - start)});
        append_slice(&masked, str(take_login(&rest) ? "****@" : ""));
        // In JSON, a backslash starts what follows the URL.
        Str url = take_until(&rest, SPACES "\"\\");
        append_slice(&masked, take_until(&url, "?"));
        if (take(&url, "?")) {
            PUSH(masked, '?');
            append_masked_query(&masked, take_until(&url, "#'"));
            append_slice(&masked, url);
        }
    }
    return masked.count ? format("%s%s", buffer_text(&masked), text) : text;
}
