/* Makes a fix's commands ready to paste, where a log tells what their placeholders stand for. */
#pragma once

#include "model/findings.h"

/*
 * Puts `value`, quoted for a shell, for each word `name` between the backticks of the finding's
 * fix. A value that a program would take for an option, or that cannot be shown there, changes
 * nothing.
 */
void placeholder_fill(struct finding *finding, const char *name, const char *value);
