// Where each package may come from.
#pragma once

#include "environment/environment.h"
#include "resolver/provider.h"

typedef struct {
    const Provider *provider;
    const char *torch_index; // the folder above cu126/, with the channel; NULL for none
    const char *channel;
    // The general index, or NULL. Asked late, since finding pip's default takes a while.
    const char *(*general_index)(void);
    Strings find_links;
    bool offline;
} Sources;

typedef enum { FROM_RECORDS, FROM_FOLDER, FROM_LINKS, FROM_GENERAL, FROM_ENVIRONMENT } Origin;

// Each adds the project's wheels to `links`. A project that is not there is no failure.
bool folder_links(const Sources *sources, const char *folder, const char *project, Links *links);
bool general_links(const Sources *sources, const char *project, Links *links);
bool found_links(const Sources *sources, const char *project, Links *links);
// The backends that the index's root lists; empty if it lists none or cannot be read.
Strings listed_folders(const Sources *sources);
// A NULL index is the general one, and an empty project its root.
void speculate_page(const Sources *sources, const char *index, const char *project);
// The pages of what `needed_by` usually needs under that CUDA, and the environment lacks.
void speculate_usual(const Sources *sources, const Environment *environment, int cuda,
                     const char *needed_by);
void speculate_evidence(const Sources *sources, const Link *link);

// Whether a torch or a companion on a folder's page is that folder's own build.
bool belongs_to_folder(const Sources *sources, const Link *link, const char *folder);
bool link_suits(const Link *link, const Python *python);
// Those that suit, the best of each version, newest first.
Links best_links(Links links, const Python *python);
