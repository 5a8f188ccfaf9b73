// URLs. Logins are taken out of them as they enter the program, and kept here.
#pragma once

#include "base/error.h"

// A URL or a local path, as a URL with no login in it. NULL if it is neither.
const char *url_adopt(const char *location);
// NULL if `reference` is malformed, or would lead from the network to a local file.
const char *url_resolve(const char *base, const char *reference);
bool url_is_local(const char *url);
const char *url_local_path(const char *url);
// "https://host:443"
const char *url_origin(const char *url);
const char *url_path(const char *url);
// The last part of its path, decoded.
const char *url_file_name(const char *url);
const char *url_without_slash(const char *url);
const char *url_encode_path(const char *path);
// "user:password" or "user": of those given for the URL's origin, the one with the nearest path.
const char *url_login(const char *url);
// Logins live in the arena, so this must come before a rewind past them.
void url_forget_logins(void);
// The URL with its login put back, for libcurl or a child.
const char *url_with_login(const char *url);
// One address as a user typed it, with its login hidden even if the address is malformed.
const char *mask_login(const char *address);
// Any text, with the logins and query values of the URLs in it hidden.
const char *mask_secrets(const char *text);
