#include "resolver/page.h"

#include "base/json.h"
#include "base/path.h"
#include "net/url.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_HREF 8192

static const char *valid_sha256(const char *hex)
{
    return strlen(hex) == 64 && consists_of(hex, DIGITS "abcdefABCDEF") ? lower_case(hex) : NULL;
}

static const char *sha256_after(const char *text, const char *label)
{
    Str rest = str(text);
    return take_past(&rest, label) ? valid_sha256(str_copy(take_field(&rest, '&'))) : NULL;
}

static bool may_hold_secret(const char *href)
{
    return strpbrk(href, "?@");
}

static void add_link(Page *page, Link link, const char *file)
{
    page->has_secrets |= may_hold_secret(link.href);
    if (strlen(link.href) > MAX_HREF)
        return;
    if (wheel_name_parse(file, &link.name))
        PUSH(page->wheels, allocate_copy(&link, sizeof link));
    else if (ends_with(file, ".tar.gz") || ends_with(file, ".zip"))
        page->has_others = true;
    else
        PUSH(page->folders, *file ? file : url_file_name(url_without_slash(link.href)));
}

static uint64_t valid_size(const Json *size)
{
    bool valid = cJSON_IsNumber(size) && size->valuedouble > 0 && size->valuedouble < 1e15;
    return valid ? (uint64_t)size->valuedouble : 0;
}

// A file's tree is five times what is kept of it, so a page's files are parsed one at a time.
static bool take_json_file(Str *rest, const char *url, Page *page)
{
    ArenaMark mark = arena_mark();
    const Json *file = json_take(rest);
    if (!file)
        return false;
    const Json *metadata = json_get(file, "core-metadata"), *yanked = json_get(file, "yanked");
    metadata = metadata ? metadata : json_get(file, "dist-info-metadata");
    const char *name = json_text(file, "filename");
    Link link = {
        .page = url,
        .href = json_text(file, "url"),
        .sha256 = json_text(json_get(file, "hashes"), "sha256"),
        .size = valid_size(json_get(file, "size")),
        .has_metadata = cJSON_IsTrue(metadata) || cJSON_IsObject(metadata),
        .metadata_sha256 = json_text(metadata, "sha256"),
        .requires_python = json_text(file, "requires-python"),
        .yanked = cJSON_IsTrue(yanked) || cJSON_IsString(yanked),
    };
    const char **kept[] = {&name, &link.href, &link.sha256, &link.metadata_sha256,
                           &link.requires_python};
    keep_texts(kept, COUNT(kept), mark);
    link.sha256 = valid_sha256(link.sha256);
    link.metadata_sha256 = valid_sha256(link.metadata_sha256);
    add_link(page, link, name);
    return true;
}

static bool take_sign(Str *rest, const char *sign)
{
    take_while(rest, SPACES);
    return take(rest, sign);
}

static bool take_json_files(Str *rest, const char *url, Page *page)
{
    if (!take_sign(rest, "["))
        return take_sign(rest, "null");
    if (take_sign(rest, "]"))
        return true;
    while (take_json_file(rest, url, page))
        if (!take_sign(rest, ","))
            return take_sign(rest, "]");
    return false;
}

static bool parse_json(Str rest, const char *url, Page *page)
{
    bool is_index = false;
    do {
        const char *key = cJSON_GetStringValue(json_take(&rest));
        const Json *value = NULL;
        if (!key || !take_sign(&rest, ":") ||
            !(same(key, "files") ? take_json_files(&rest, url, page)
                                 : !!(value = json_take(&rest))))
            return false;
        const Json *projects = same(key, "projects") ? value : NULL;
        is_index |= same(key, "files") || projects;
        EACH_JSON(project, projects)
            PUSH(page->folders, json_text(project, "name"));
    } while (take_sign(&rest, ","));
    return is_index && take_sign(&rest, "}") && !rest.size;
}

static char take_entity(Str *rest)
{
    static const char *const named[] = {"&amp;", "<lt;", ">gt;", "\"quot;", "'apos;"};
    for (size_t i = 0; i < COUNT(named); i++)
        if (take_any_case(rest, named[i] + 1))
            return named[i][0];
    Str after = *rest;
    int base = take_any_case(&after, "#x") ? 16 : take(&after, "#") ? 10 : 0;
    long code = base ? strtol(str_copy(take_while(&after, DIGITS "abcdefABCDEF")), NULL, base) : 0;
    if (code <= 0 || code > 126 || !take(&after, ";"))
        return '&';
    *rest = after;
    return (char)code;
}

static const char *unescape(Str text)
{
    char *plain = allocate(text.size + 1), *end = plain;
    while (text.size) {
        char character = *text.data;
        text = str_from(text, 1);
        *end++ = (char)(character == '&' ? take_entity(&text) : character);
    }
    return plain;
}

static bool take_attribute(Str *rest, Str *name, Str *value)
{
    take_while(rest, SPACES "/");
    if (!rest->size || take(rest, ">"))
        return false;
    *name = take_until(rest, SPACES "=>");
    *value = str("");
    take_while(rest, SPACES);
    if (take(rest, "=")) {
        take_while(rest, SPACES);
        *value = take(rest, "\"")  ? take_field(rest, '"')
                 : take(rest, "'") ? take_field(rest, '\'')
                                   : take_until(rest, SPACES ">");
    }
    return true;
}

static Link take_anchor(Str *rest)
{
    Link link = {.href = "", .requires_python = ""};
    for (Str name, value; take_attribute(rest, &name, &value);) {
        if (str_is_any_case(name, "href")) {
            link.href = unescape(str_trim(value));
            link.sha256 = sha256_after(link.href, "#sha256=");
        } else if (str_is_any_case(name, "data-requires-python")) {
            link.requires_python = unescape(value);
        } else if (str_is_any_case(name, "data-yanked")) {
            link.yanked = true;
        } else if (str_is_any_case(name, "data-core-metadata") ||
                   str_is_any_case(name, "data-dist-info-metadata")) {
            link.has_metadata = !str_is_any_case(value, "false");
            link.metadata_sha256 = sha256_after(unescape(value), "sha256=");
        }
    }
    return link;
}

static bool parse_html(Str rest, const char *url, Page *page)
{
    bool asks_for_input = false, has_base = false;
    while (take_past(&rest, "<")) {
        if (take(&rest, "!--") && !take_past(&rest, "-->"))
            break;
        Str tag = take_while(&rest, LETTERS);
        asks_for_input |= str_is_any_case(tag, "form") || str_is_any_case(tag, "input");
        if (!str_is_any_case(tag, "a") && !str_is_any_case(tag, "base"))
            continue;
        Link link = take_anchor(&rest);
        link.page = url;
        if (*link.href && tag.size == 1) {
            add_link(page, link, url_file_name(link.href));
            continue;
        }
        page->has_secrets |= may_hold_secret(link.href);
        if (*link.href && !has_base) {
            const char *base = url_resolve(url, link.href);
            url = base ? base : url;
            has_base = true;
        }
    }
    return !asks_for_input || page->wheels.count || page->has_others || page->folders.count > 8;
}

Page *page_parse(Str body, const char *url)
{
    Page *page = NEW(Page);
    body = str_trim(decode_text(body));
    bool ok = take(&body, "{") ? parse_json(body, url, page) : parse_html(body, url, page);
    return ok ? page : NULL;
}

bool link_size_agrees(const Link *link, uint64_t size)
{
    return !link->size || link->size == size ||
           fail(STATUS_REFUSED, "it has %" PRIu64 " bytes, but the index says %" PRIu64, size,
                link->size);
}

const char *link_url(const Link *link)
{
    const char *url = url_resolve(link->page, link->href);
    if (!url)
        set_error(STATUS_NETWORK, "%s has a link that cannot be followed: %.300s", link->page,
                  link->href);
    return url;
}

const char *link_fallback_url(const Link *link)
{
    const char *url = link_url(link);
    if (!url || url_is_local(link->page) || same(url_origin(url), url_origin(link->page)))
        return NULL;
    Str file_path = str_from(str(url_path(url)), 1),
        page_path = str_from(str(url_path(link->page)), 1);
    bool same_tree = str_is(take_field(&file_path, '/'), str_copy(take_field(&page_path, '/')));
    // A path that starts with two slashes would be read as another host.
    return same_tree && !starts_with(url_path(url), "//") ? url_resolve(link->page, url_path(url))
                                                          : NULL;
}
