/* The one table of options. Parsing, --help and the completion scripts all read it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/request.h"

/* One use of an option, on the command line or through a variable. Its strings last as long as the plan. */
struct use {
    struct request *request;
    const struct option *option;
    const char *name; /* as typed, or the variable that stands in for it */
    const char *value, *second;
};

/* Returns NULL, or a message to free. */
typedef char *option_action(const struct use *use);

enum option_trait {
    OPTION_COMMON = 1 << 0,   /* --help lists it */
    OPTION_CONTROL = 1 << 1,  /* it may go with --jobs, --kill and the like */
    OPTION_PAIR = 1 << 2,     /* a second value follows unless the first holds '=' */
    OPTION_OPTIONAL = 1 << 3, /* its value may be left out */
};

struct option {
    /*
     * The spellings, joined by blanks; the usual one first. Those without a dash are variables or, in lower
     * case, Open MPI's parameters and the words of take_words. There * stands for any text, and a first !
     * makes a flag count when it is set to 0. The first row that fits counts.
     */
    const char *names;
    const char *values; /* a word for each value: a name in capitals, or choices joined by '|' */
    const char *text;   /* what it does, what it is an alias of, or else what to use instead */
    option_action *action;
    uint16_t field;   /* where in `struct request` the action writes */
    uint16_t chooses; /* enum choice */
    uint32_t least;   /* of a number or a time; the value of a constant */
    uint32_t most;
    uint8_t traits;
    uint16_t yields; /* the choices that a variable gives way to, if they are not just `chooses` */
};

extern const struct option options[];
extern const size_t option_count;

/* Those of its names that are options, which come first. */
struct strings option_spellings(const struct option *option);
/* By the first `size` bytes of a name with one dash or two. NULL if there is none. */
const struct option *option_find(const char *name, size_t size);
/* By the name of a variable or a parameter. NULL if it is not one of a launcher's; else `*spelling` is set
 * too. */
const struct option *option_find_setting(const char *name, const char **spelling);
/* Hands over a message that names the nearest known option. */
char *option_unknown(const char *name);
/* Whether it has an effect, unlike those that are ignored, warned of or refused. */
bool option_is_taken(const struct option *option);
/* Runs the action, and records what the option chooses. */
char *option_apply(const struct use *use);
/* The same for a variable or a parameter, which has a value even if it stands for a flag. A mistake only
 * gives a warning. */
void option_apply_setting(const struct use *use, const char *spelling);

/* actions.c: those that serve many rows, and write to the row's field, */
option_action take_flag, take_constant, take_number, take_time, take_size, take_choice, take_text, take_path,
    take_hosts, take_variable, take_forward, take_command, take_alias, take_nothing, take_warning,
    take_refusal;
/* and those of one concept each. */
option_action take_hostfile, take_machine, take_universe, take_export, take_config_file, take_timeout,
    take_keep_warm, take_name, take_signal, take_fault_tolerance, take_launcher, take_interface, take_readers,
    take_fetch, take_recover;
/* actions_peers.c */
option_action take_mca, take_words, take_plm, take_export_list, take_forward_word, take_prefix,
    take_elsewhere;
/* actions_output.c */
option_action take_label, take_file_pattern, take_output_directory, take_output;
/* actions_place.c */
option_action take_mapping, take_ranking, take_rank_file, take_cpu_set, take_gpus, take_oversubscribe;
/* The level of an object such as "socket", or -1. */
int use_level(const char *word);
/* actions_bind.c */
option_action take_binding, take_processor_list, take_domain;
/* help.c */
option_action take_help, take_version;
/* completion.c */
option_action take_completion;

/* use.c, for actions: the row's field, and the index of `word` in any case among choices joined by '|', or
 * -1. */
void *use_field(const struct use *use);
int use_choice(const char *choices, const char *word);
/* A copy of the value to cut up, which lasts as long as the plan. */
char *use_copy(const struct use *use);
/* Messages to free: that the value is not what is `wanted`, and that the option is not supported. */
char *use_needs(const struct use *use, const char *wanted);
char *use_refuse(const struct use *use, const char *advice);
/* Prints and frees the text, which is then the whole answer to the command line. */
char *use_answer(const struct use *use, struct buffer *text);

#endif
