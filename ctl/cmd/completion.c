/* Shell completion, written from the commands' own descriptions. */
#include <string.h>

#include "base/intern.h"
#include "cmd/command.h"

enum value_kind { VALUE_OTHER, VALUE_FILE, VALUE_PID, VALUE_PROFILER, VALUE_SHELL };

static const struct {
    const char *placeholder; /* how a usage line or a flag names such a value */
    enum value_kind kind;
} placeholders[] = {
    {"PROFILER", VALUE_PROFILER}, {"SHELL", VALUE_SHELL}, {"PID", VALUE_PID},
    {"INPUT", VALUE_FILE},        {"BASE", VALUE_FILE},   {"FILE", VALUE_FILE},
    {"DIR", VALUE_FILE},
};

/* The profilers' names are filled in from their table. */
static struct {
    const char *bash, *zsh;
} actions[] = {
    [VALUE_OTHER] = {"", " "},
    [VALUE_FILE] = {"files", "_files"},
    [VALUE_PID] = {"pids", "_pids"},
    [VALUE_SHELL] = {"bash|zsh", "(bash zsh)"},
};

static enum value_kind kind_of(const char *description)
{
    for (size_t i = 0; description && i < COUNT_OF(placeholders); i++)
        if (strstr(description, placeholders[i].placeholder))
            return placeholders[i].kind;
    return VALUE_OTHER;
}

static void for_each_flag(const struct command *command, void (*print)(const struct flag *flag))
{
    for (size_t list = 0; list < FLAG_LISTS_MAX && command->flags[list]; list++)
        for (const struct flag *flag = command->flags[list]; flag->name; flag++)
            print(flag);
}

static void print_bash_flag(const struct flag *flag)
{
    printf("        flags+=(--%s)\n", flag->name);
    if (!flag->value)
        return;
    const char *values = flag->choices ? flag->choices : actions[kind_of(flag->value)].bash;
    printf("        takes[--%s=]='%s'\n", flag->name, values);
    if (!flag->value_optional)
        printf("        takes[--%s]='%s'\n", flag->name, values);
    if (!flag->value_optional && flag->letter)
        printf("        takes[-%c]='%s'\n", flag->letter, values);
}

/* Bash splits --flag=value into three words, and gives the one at the cursor as $2. */
static const char bash_ending[] =
    "    esac\n"
    "    local word=$2 before=${COMP_WORDS[COMP_CWORD - 1]} i\n"
    "    if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then\n"
    "        before+==\n"
    "        word=\n"
    "    elif [[ $before == = ]]; then\n"
    "        before=${COMP_WORDS[COMP_CWORD - 2]}=\n"
    "    fi\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        if [[ ${COMP_WORDS[i]} == -- && $program ]]; then\n"
    "            ((i + 1 == COMP_CWORD)) && wanted=programs || wanted=files\n"
    "            break\n"
    "        fi\n"
    "    done\n"
    "    if ((COMP_CWORD == 1)); then\n"
    "        wanted=$commands\n"
    "    elif ((i == COMP_CWORD)) && [[ $before && ${takes[$before]+set} ]]; then\n"
    "        wanted=${takes[$before]}\n"
    "    elif ((i == COMP_CWORD)) && [[ $word == -* ]]; then\n"
    "        wanted=${flags[*]}\n"
    "    fi\n"
    "    case $wanted in\n"
    "    files) COMPREPLY=() && compopt -o default 2>/dev/null ;;\n"
    "    programs) mapfile -t COMPREPLY < <(compgen -c -- \"$word\") ;;\n"
    "    pids) mapfile -t COMPREPLY < <(cd /proc && compgen -G \"${word:-[0-9]}*\") ;;\n"
    "    *) mapfile -t COMPREPLY < <(compgen -W \"${wanted//|/ }\" -- \"$word\") ;;\n"
    "    esac\n"
    "}\n"
    "complete -F _profctl profctl\n";

static void print_bash(void)
{
    puts("_profctl() {\n    local flags=(--help) wanted='' program=''\n    local -A takes=()");
    printf("    local commands='--help --version");
    for (const struct command *const *entry = command_list(); *entry; entry++)
        printf(" %s", (*entry)->name);
    puts("'\n    case ${COMP_WORDS[1]} in");
    for (const struct command *const *entry = command_list(); *entry; entry++) {
        const struct command *command = *entry;
        bool program_first = command->runs_program && command->max_operands == 0;
        printf("    %s)\n        wanted='%s' program=%s\n", command->name,
               program_first ? "programs" : actions[kind_of(command->operands)].bash,
               command->runs_program ? "yes" : "''");
        for_each_flag(command, print_bash_flag);
        puts("        ;;");
    }
    fputs(bash_ending, stdout);
}

/* For a place inside single quotes, and inside a field of a specification. */
static void print_zsh_text(const char *text)
{
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void print_zsh_value(const struct flag *flag)
{
    fputs(flag->value_optional ? "::" : ":", stdout);
    print_zsh_text(flag->value);
    if (!flag->choices) {
        printf(":%s", actions[kind_of(flag->value)].zsh);
        return;
    }
    fputs(":(", stdout);
    for (const char *letter = flag->choices; *letter; letter++)
        putchar(*letter == '|' ? ' ' : *letter);
    putchar(')');
}

static void print_zsh_form(const struct flag *flag, const char *form, const char *joiner)
{
    printf("            '*%s%s[", form, flag->value ? joiner : "");
    print_zsh_text(flag->help);
    putchar(']');
    if (flag->value)
        print_zsh_value(flag);
    puts("' \\");
}

static void print_zsh_flag(const struct flag *flag)
{
    AUTO_FREE char *name = xformat("--%s", flag->name);
    print_zsh_form(flag, name, flag->value_optional ? "=-" : "=");
    if (flag->letter)
        print_zsh_form(flag, (char[]){'-', flag->letter, '\0'}, "+");
}

static void print_zsh_command(const struct command *command)
{
    printf("    %s)\n", command->name);
    if (command->runs_program)
        puts("        if ((dashes < CURRENT)); then\n"
             "            shift dashes words\n"
             "            ((CURRENT -= dashes))\n"
             "            _normal\n"
             "            return\n"
             "        fi");
    puts("        _arguments -s -S '--help[show help]' \\");
    for_each_flag(command, print_zsh_flag);
    enum value_kind kind = kind_of(command->operands);
    printf("            '*:argument:%s'\n        ;;\n",
           kind == VALUE_OTHER ? "()" : actions[kind].zsh);
}

static void print_zsh(void)
{
    puts("_profctl_words() {\n    local -a verbs=(");
    for (const struct command *const *entry = command_list(); *entry; entry++) {
        printf("        '%s:", (*entry)->name);
        print_zsh_text((*entry)->summary);
        puts("'");
    }
    puts("    )\n"
         "    if ((CURRENT == 2)); then\n"
         "        _describe command verbs\n"
         "        return\n"
         "    fi\n"
         "    shift words\n"
         "    ((CURRENT--))\n"
         "    local dashes=${words[(ie)--]}\n"
         "    case $words[1] in");
    for (const struct command *const *entry = command_list(); *entry; entry++)
        print_zsh_command(*entry);
    puts("    esac\n}\ncompdef _profctl_words profctl");
}

static int run(const struct call *call)
{
    AUTO_FREE char *names = profiler_list(NULL, " ");
    actions[VALUE_PROFILER].bash = intern(names);
    actions[VALUE_PROFILER].zsh = intern_format("(%s)", names);
    const char *shell = call->operands.items[0];
    if (strcmp(shell, "bash") == 0)
        print_bash();
    else if (strcmp(shell, "zsh") == 0)
        print_zsh();
    else
        return call_error(call, "there is completion for bash and zsh, not for \"%s\"", shell);
    return STATUS_OK;
}

COMMAND(completion) = {
    .name = "completion",
    .group = GROUP_SETUP,
    .operands = "SHELL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Print the completion script for bash or zsh",
    .details = "\"make install\" sets it up for both shells.",
    .examples = "eval \"$(profctl completion bash)\"\n"
                "eval \"$(profctl completion zsh)\"",
    .run = run,
};
