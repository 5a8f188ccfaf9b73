#include "net/attempt.h"

#include "net/url.h"

#include <inttypes.h>

#define MAX_REDIRECTS 10
#define MAX_HEADERS 256
#define MAX_DOWNLOAD ((uint64_t)64 << 30)

// curl_easy_header() would do this, but Ubuntu 22.04's libcurl lacks it.
static size_t receive_header(const char *data, size_t size, size_t count, void *context)
{
    Attempts *attempts = context;
    Str line = {data, size * count};
    // A proxy's answer, or a 100, may come before the real one.
    if (take(&line, "HTTP/"))
        attempts->received.count = 0;
    else if (attempts->received.count < MAX_HEADERS)
        PUSH(attempts->received, str_copy(line));
    return size * count;
}

static const char *header(const Attempts *attempts, const char *name)
{
    EACH(const char *, line, attempts->received) {
        Str rest = str(*line);
        if (take_any_case(&rest, name) && take(&rest, ":"))
            return str_copy(str_trim(rest));
    }
    return "";
}

static long status_of(const Attempts *attempts)
{
    long status = 0;
    curl_easy_getinfo(attempts->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

// Negative if the server gave none.
static curl_off_t declared_size(const Attempts *attempts)
{
    curl_off_t size = -1;
    curl_easy_getinfo(attempts->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &size);
    return size;
}

static const char *validator_of(const Attempts *attempts)
{
    const char *etag = header(attempts, "ETag");
    return *etag || attempts->request->limit ? etag : header(attempts, "Last-Modified");
}

static bool read_content_range(const Attempts *attempts, uint64_t *first, uint64_t *total)
{
    Str rest = str(header(attempts, "Content-Range"));
    uint64_t last;
    return take_any_case(&rest, "bytes ") && take_number(&rest, first) && take(&rest, "-") &&
           take_number(&rest, &last) && take(&rest, "/") && take_number(&rest, total) &&
           *first <= last && last < *total;
}

static bool accept_range(Attempts *attempts, long status)
{
    Request *request = attempts->request;
    uint64_t first = 0, total = 0;
    Str length = str(header(attempts, "Content-Length"));
    // A 200 will do where the range is the whole file.
    bool known = status == 206 ? read_content_range(attempts, &first, &total)
                               : take_number(&length, &total) && total <= request->length;
    if (!known || (request->total && total != request->total) ||
        (request->validator && !same(request->validator, validator_of(attempts))))
        return false;
    if (request->into) {
        if (request->from_end)
            request->start = total - SMALLER(total, request->length);
        request->length = SMALLER(request->length, total - SMALLER(total, request->start));
        request->from_end = false;
    }
    request->total = total;
    return first == request->start + request->filled;
}

static int max_age_of(const Attempts *attempts)
{
    Str control = str(lower_case(header(attempts, "Cache-Control")));
    uint64_t seconds = 0;
    if (strstr(control.data, "no-store"))
        return -1;
    if (!strstr(control.data, "no-cache") && take_past(&control, "max-age="))
        take_number(&control, &seconds);
    return (int)SMALLER(seconds, 3600);
}

static bool refuse_portal(const Attempts *attempts)
{
    return fail(STATUS_NETWORK,
                "%s answered with a web page: a captive portal or a proxy wants a sign-in",
                attempts->url);
}

static void judge_headers(Attempts *attempts)
{
    Request *request = attempts->request;
    long status = status_of(attempts);
    attempts->judged = true;
    if (status != 200 && status != 206 && status != 304)
        return;
    if (!request->limit && starts_with(header(attempts, "Content-Type"), "text/html")) {
        attempts->local_failure = !refuse_portal(attempts);
        return;
    }
    if (!request->into && status != 206) {
        request->filled = request->total = 0;
        request->validator = NULL;
    } else if (!accept_range(attempts, status)) {
        attempts->bad_range = true;
        return;
    }
    attempts->accepted = true;
    request->validator = str_copy(str(validator_of(attempts)));
    request->final_url = attempts->url;
    if (request->limit) {
        request->content_type = lower_case(header(attempts, "Content-Type"));
        request->max_age = max_age_of(attempts);
    }
}

static bool store(Attempts *attempts, Str bytes)
{
    Request *request = attempts->request;
    uint64_t filled = request->filled, limit = request->limit ? request->limit : MAX_DOWNLOAD;
    if (request->into) {
        memcpy(request->into + filled, bytes.data, bytes.size);
    } else if (filled + bytes.size > limit || declared_size(attempts) > (curl_off_t)limit) {
        return fail(STATUS_NETWORK, "%s is over the limit of %s", attempts->url,
                    format_size(limit));
    } else if (request->limit) {
        if (filled + bytes.size > attempts->page_capacity) {
            attempts->page_capacity = 2 * (size_t)(filled + bytes.size);
            attempts->page = reallocate(attempts->page, attempts->page_capacity);
        }
        memcpy(attempts->page + filled, bytes.data, bytes.size);
    } else if (!write_at(request->file, filled, bytes)) {
        return fail_within("downloading %s into a temporary file", attempts->url);
    }
    request->filled = filled + bytes.size;
    return true;
}

static size_t receive(const char *data, size_t size, size_t count, void *context)
{
    Attempts *attempts = context;
    Request *request = attempts->request;
    if (!attempts->judged)
        judge_headers(attempts);
    Str bytes = {data, size * count};
    // Reading a short error page to its end keeps the connection.
    if (!attempts->accepted) {
        curl_off_t seen = 0;
        curl_easy_getinfo(attempts->handle, CURLINFO_SIZE_DOWNLOAD_T, &seen);
        return status_of(attempts) >= 300 && seen < 65536 ? bytes.size : 0;
    }
    if (request->into)
        bytes.size = (size_t)SMALLER(bytes.size, request->length - request->filled);
    if (store(attempts, bytes))
        return bytes.size;
    attempts->local_failure = true;
    request->error = allocate_copy(last_error(), sizeof(Error));
    return 0;
}

static const char *proxy_for(const char *url)
{
    return starts_with(url, "http:") ? net_settings.http_proxy : net_settings.https_proxy;
}

static void set_trust(CURL *handle, const char *url)
{
    const NetSettings *settings = &net_settings;
    const char *login = url_login(url);
    // Given only a user, libcurl looks for the password. It would give a token someone else's.
    bool asks_netrc = settings->netrc && (!login || strings_have(settings->netrc_users, login));
    curl_easy_setopt(handle, CURLOPT_PROXY, proxy_for(url));
    curl_easy_setopt(handle, CURLOPT_CAINFO, settings->ca_file);
    curl_easy_setopt(handle, CURLOPT_CAPATH, settings->ca_folder);
    curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, settings->ca_file);
    curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, settings->ca_folder);
    curl_easy_setopt(handle, CURLOPT_SSLCERT, settings->client_certificate);
    // OpenSSL would ask on the terminal, once for each connection.
    curl_easy_setopt(handle, CURLOPT_KEYPASSWD, "");
    curl_easy_setopt(handle, CURLOPT_NETRC_FILE, settings->netrc);
    curl_easy_setopt(handle, CURLOPT_NETRC,
                     (long)(asks_netrc ? CURL_NETRC_OPTIONAL : CURL_NETRC_IGNORED));
}

static const char *range_of(const Attempts *attempts)
{
    const Request *request = attempts->request;
    uint64_t first = request->start + request->filled;
    if (request->from_end)
        return format("-%" PRIu64, request->length);
    if (request->into)
        return format("%" PRIu64 "-%" PRIu64, first, request->start + request->length - 1);
    return first && !request->limit && !attempts->no_resume ? format("%" PRIu64 "-", first) : NULL;
}

static void add_header(Attempts *attempts, const char *name, const char *value)
{
    if (value && *value && !strpbrk(value, "\r\n"))
        attempts->headers = curl_slist_append(attempts->headers, format("%s: %s", name, value));
}

void attempt_prepare(Attempts *attempts)
{
    const Request *request = attempts->request;
    CURL *handle = attempts->handle;
    attempts->judged = attempts->accepted = attempts->bad_range = false;
    attempts->detail[0] = 0;
    attempts->received.count = 0;
    add_header(attempts, "Accept", request->accept);
    add_header(attempts, "If-None-Match", request->known_etag);
    curl_easy_setopt(handle, CURLOPT_URL, url_with_login(attempts->url));
    curl_easy_setopt(handle, CURLOPT_RANGE, range_of(attempts));
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, attempts->headers);
    curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, request->limit ? "gzip" : NULL);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "torchpick/" TORCHPICK_VERSION);
    // HTTP/2 would fold every range onto one connection, and so under one cap.
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, request->limit ? 65536L : 262144L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)net_settings.stall_seconds);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, attempts->detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, attempts);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, attempts);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, attempts);
    set_trust(handle, attempts->url);
}

static Next finish_as(Attempts *attempts, HttpResult result)
{
    attempts->request->result = result;
    return NEXT_FINISH;
}

static Next follow_redirect(Attempts *attempts)
{
    const char *location = header(attempts, "Location");
    const char *next = *location ? url_resolve(attempts->url, location) : NULL;
    if (++attempts->redirects > MAX_REDIRECTS)
        set_error(STATUS_NETWORK, "%s redirects more than %d times", attempts->request->url,
                  MAX_REDIRECTS);
    else if (!next)
        set_error(STATUS_NETWORK, "%s redirects to '%s', which is no http or https address",
                  attempts->url, location);
    else if (starts_with(attempts->url, "https:") && !starts_with(next, "https:"))
        set_error(STATUS_NETWORK, "%s redirects to a less secure address, %s", attempts->url, next);
    else {
        attempts->url = next;
        return NEXT_CONTINUE;
    }
    return NEXT_GIVE_UP;
}

static Next judge_status(Attempts *attempts, long status)
{
    if (status / 100 == 3)
        return follow_redirect(attempts);
    const char *hint = status == 401   ? ": it wants a login, from the URL or ~/.netrc"
                       : status == 407 ? ": the proxy wants a login"
                       : status == 511 ? ": a captive portal wants a sign-in"
                                       : "";
    set_error(STATUS_NETWORK, "%s answered HTTP %ld%s", attempts->url, status, hint);
    if (status == 403 || status == 404 || status == 410)
        return finish_as(attempts, HTTP_ABSENT);
    if (attempts->request->into && (status == 400 || status == 416 || status == 501))
        return finish_as(attempts, HTTP_NO_RANGES);
    if (status == 429 || status == 503)
        return NEXT_SLOW_DOWN;
    return status == 408 || (status >= 500 && status != 511) ? NEXT_RETRY : NEXT_GIVE_UP;
}

static const char *transport_hint(const Attempts *attempts, CURLcode code, long tunnel)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return ". Behind a proxy that inspects TLS, set SSL_CERT_FILE to its CA bundle";
    if (tunnel >= 400)
        return tunnel == 407 ? " (the proxy wants a login)" : " (the proxy refused)";
    if (strstr(attempts->detail, "certificate required"))
        return ". Set PIP_CLIENT_CERT to a file with your certificate and its key";
    if (code == CURLE_SSL_CERTPROBLEM)
        return ". The client certificate's file must hold its key too, not encrypted";
    bool unconnected = code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_PROXY;
    return unconnected && proxy_for(attempts->url) ? ". A proxy is set; -v shows where" : "";
}

static Next judge_transport(const Attempts *attempts, CURLcode code)
{
    long tunnel = 0;
    curl_easy_getinfo(attempts->handle, CURLINFO_HTTP_CONNECTCODE, &tunnel);
    // libcurl quotes a proxy's address that it cannot parse, password and all.
    bool detailed = *attempts->detail && !starts_with(attempts->detail, "Unsupported proxy");
    set_error(STATUS_NETWORK, "cannot fetch %s: %s%s", attempts->url,
              detailed ? attempts->detail : curl_easy_strerror(code),
              transport_hint(attempts, code, tunnel));
    if (tunnel / 100 == 4 || code == CURLE_PEER_FAILED_VERIFICATION ||
        code == CURLE_SSL_CACERT_BADFILE || code == CURLE_SSL_CERTPROBLEM ||
        code == CURLE_URL_MALFORMAT)
        return NEXT_GIVE_UP;
    return status_of(attempts) ? NEXT_RETRY : NEXT_UNREACHABLE;
}

Next attempt_judge(Attempts *attempts, CURLcode code)
{
    Request *request = attempts->request;
    long status = status_of(attempts);
    if (!attempts->judged && code == CURLE_OK)
        judge_headers(attempts);
    if (attempts->local_failure) {
        (void)(request->error ? fail_with(*request->error) : refuse_portal(attempts));
        return NEXT_GIVE_UP;
    }
    if (attempts->bad_range || (status == 416 && !request->into)) {
        set_error(STATUS_NETWORK, "%s changed, or its server mishandles ranges", attempts->url);
        attempts->no_resume = true;
        return request->into ? finish_as(attempts, HTTP_NO_RANGES) : NEXT_RETRY;
    }
    if (status == 304 && request->known_etag)
        return finish_as(attempts, HTTP_UNCHANGED);
    if (status >= 300 || (!attempts->accepted && code == CURLE_OK))
        return judge_status(attempts, status);
    if (request->into && attempts->accepted && request->filled == request->length)
        return finish_as(attempts, HTTP_DONE);
    if (code != CURLE_OK)
        return judge_transport(attempts, code);
    if (!request->into && request->filled >= request->total)
        return finish_as(attempts, HTTP_DONE);
    set_error(STATUS_NETWORK, "%s ended early", attempts->url);
    return NEXT_RETRY;
}
