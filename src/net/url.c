#include "net/url.h"

#include "base/path.h"
#include "base/threads.h"

#include <curl/curl.h>

static Monitor logins_lock = MONITOR_INIT;
static Map logins; // origin to "user:password", as the URL spelled them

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

static const char *strip_login(CURLU *parsed)
{
    const char *user = part_of(parsed, CURLUPART_USER, 0);
    const char *password = part_of(parsed, CURLUPART_PASSWORD, 0);
    curl_url_set(parsed, CURLUPART_USER, NULL, 0);
    curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(parsed, CURLUPART_FRAGMENT, NULL, 0);
    const char *url = part_of(parsed, CURLUPART_URL, 0);
    if (user && url) {
        monitor_enter(&logins_lock);
        map_put(&logins, url_origin(url), format("%s:%s", user, password ? password : ""));
        monitor_leave(&logins_lock);
    }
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
    const char *login = logins.count ? map_get(&logins, url_origin(url)) : NULL;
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
    return at && *address != '/' ? format("%.*s****%s", kept, address, at) : address;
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

const char *mask_secrets(const char *text)
{
    Buffer masked = {0};
    Str rest = str(text);
    for (const char *start = text; take_past(&rest, "://"); start = text = rest.data) {
        append_slice(&masked, (Str){start, (size_t)(rest.data - start)});
        Str url = take_until(&rest, SPACES "\"\\");
        // A mistyped password may hold a slash, so an @ counts wherever a colon precedes it.
        Str scan = url, authority = take_until(&scan, "/");
        size_t login = memchr(authority.data, ':', authority.size) ? url.size : authority.size;
        while (login && url.data[login - 1] != '@')
            login--;
        append_slice(&masked, str(login ? "****@" : ""));
        url = str_from(url, login);
        append_slice(&masked, take_until(&url, "?"));
        if (take(&url, "?")) {
            PUSH(masked, '?');
            append_masked_query(&masked, take_until(&url, "#'"));
            append_slice(&masked, url);
        }
    }
    return masked.count ? format("%s%s", buffer_text(&masked), text) : text;
}
