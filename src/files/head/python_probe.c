#include "files/head/python_probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/task.h"

enum { MOST_OUTPUT = 1 << 20 };

/* Each item is a NUL, the digit of its enum python_fact, its text and a NUL. Python's warnings lie between.
 */
static const char script[] =
    "import sys,os,site\n"
    "m=list(sys.modules.items())\n"
    "e=[os.path.dirname(p) for n,f in m if n.startswith('__editable__') for p in "
    "getattr(f,'MAPPING',{}).values()]\n"
    "for k,l in enumerate([[sys.executable],[os.path.dirname(os.__file__)],[sys.prefix],\n"
    "  [site.USER_BASE]*(site.USER_SITE in sys.path),[p for p in sys.path if "
    "p]+e,dict(m),sys.builtin_module_names]):\n"
    "  os.write(1,b''.join(b'\\0%d%s\\0'%(k,getattr(os,'fsencode',str)(v)) for v in l))\n";

struct question {
    const char *program;
    const struct strings *env;
    struct buffer answer;
};

static void ask(void *context)
{
    struct question *question = context;
    struct strings argv = {0};
    for (uint32_t i = 0; i < question->env->count; i++)
        putenv(question->env->items[i]);
    strings_add(&argv, question->program);
    strings_add(&argv, "-Bc");
    strings_add(&argv, script);
    if (!task_run_program(&argv, &question->answer, MOST_OUTPUT))
        put_text(&question->answer, strerror(errno));
    task_post(0, &question->answer);
}

static void hear(void *context, struct frame *frame)
{
    put_raw(&((struct question *)context)->answer, frame->body.data, frame->body.size);
}

char *python_probe(const char *program, const struct strings *env, uint32_t timeout,
                   struct python_facts *facts)
{
    struct question question = {program, env, {0}};
    struct task_end end = {0};
    if (!task_run(&(struct task_plan){ask, hear, .context = &question, .timeout = timeout,
                                      .hang = HANG_PYTHON, .subject = program},
                  &end))
        end.message = text_copy(strerror(errno));
    *facts = (struct python_facts){0};
    const char *said = buffer_text(&question.answer), *last = said + question.answer.size;
    bool is_item = false;
    for (const char *at = said; at < last; at += strlen(at) + 1, is_item = !is_item)
        if (is_item && *at >= '0' && *at < '0' + PYTHON_FACT_COUNT && at[1])
            strings_add(&facts->of[*at - '0'], at + 1);
    bool told = facts->of[PYTHON_EXECUTABLE].count && facts->of[PYTHON_LIBRARY].count &&
                facts->of[PYTHON_PREFIX].count;
    char *problem = end.message || told ? end.message
                                        : text_format("%s does not start on this host: %.*s", program,
                                                      (int)strcspn(said, "\n"), said);
    buffer_free(&question.answer);
    return problem;
}

void python_facts_free(struct python_facts *facts)
{
    for (size_t i = 0; i < PYTHON_FACT_COUNT; i++)
        strings_free(&facts->of[i]);
}
