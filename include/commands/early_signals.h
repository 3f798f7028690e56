/* With --json, a signal before the fleet takes over the handlers still ends in one object. */
#pragma once

void early_signals_catch(const char *command_name);

/* Call before printing the real object. */
void early_signals_release(void);
