#pragma once

#include "model/findings.h"

/* Each runs one file's tests, and returns how many failed. */
int test_findings(void);
int test_job_outcome(void);
int test_network(void);
int test_verdict(void);

/* Compares with "ID[HOST,HOST] ID[]", finds `words` in the first message, and releases the list. */
void assert_findings(struct findings *findings, const char *expected, const char *words);
