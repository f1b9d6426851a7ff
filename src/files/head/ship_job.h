/* What the parts of --ship share while they list a job's files. */
#ifndef FILES_HEAD_SHIP_JOB_H
#define FILES_HEAD_SHIP_JOB_H

#include "plan/plan.h"

extern struct ship_job {
    const struct plan *plan;
    const char *sysroot;
    int status;              /* of the first refusal, or 0 */
    size_t given_count;      /* so many entries of the list are from --stage and --ship-also */
    struct ship_notes notes; /* what holds for all apps */
    /* The words of --ship-also that name no file, and those among them that are Python's modules. */
    struct strings unknown_names, known_names;
} ship_job;

/* Says the message, frees it, and returns false. */
bool ship_job_refuse(int status, char *message);
/* These two hand over a path. The first resolves no link. */
char *ship_job_absolute(const char *path);
/* Where the head has what a rank of the app names by this path. NULL if it has not. A relative path stays
 * so if it means the same on both. */
char *ship_job_source(const struct app *app, const char *path);

/* Variables that name this absolute path, or something in it, are to name the copy. */
void ship_job_note_tree(const char *path);
/* Ships a text file, if there is one, in which the paths of shipped files are to name the copies. */
void ship_job_relocate(const char *path);
/* Stages a path that is relative to the current directory, unless it is among the files. Adds its files. */
void ship_job_stage(const struct app *app, const char *path, struct strings *files);
/* Ships an absolute path, or stages a relative one, if it exists. */
void ship_job_send(const struct app *app, const char *path);
/* Where a command line has this word, the copy of the absolute `path` is to take its place. */
void ship_job_replace_argument(const char *word, const char *path);
/* ship_job_send for a word of a command, which is to name the copy. Returns its ship_job_source. */
char *ship_job_send_argument(const struct app *app, const char *word);

#endif
