/* A line of progress for the search's latest round, and with -v one for each group. */
#pragma once

#include "rounds.h"

void round_progress_begin(struct search_job *search);
void round_progress_end(struct search_job *search);
