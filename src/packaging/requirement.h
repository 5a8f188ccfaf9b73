// Names, environment markers and requirements (PEP 508).
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "packaging/version.h"

// Lower case, with "-" for each run of "-", "_" and ".".
const char *normal_name(Str name);
bool is_valid_name(Str name);

typedef struct Marker Marker;
// NULL if the text is no marker.
const Marker *marker_parse(Str text);
// `values` maps each variable but `extra` to its text. A NULL marker holds.
bool marker_holds(const Marker *marker, const Map *values, const char *extra);

typedef struct {
    const char *text; // as written
    const char *name; // normalised, like the extras
    Strings extras;
    Specifier specifier;
    const char *url;
    const Marker *marker;
} Requirement;
typedef LIST(Requirement) Requirements;

bool requirement_parse(Str text, bool lenient, Requirement *requirement);
// For text that the program itself wrote.
Requirement requirement_from(const char *text);
// Without the marker.
const char *requirement_text(const Requirement *requirement);
