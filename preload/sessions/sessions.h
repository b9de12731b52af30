/* The sessions that the program opens through gpudbg.h. These need the state lock. */
#pragma once

#include "core/session/finding.h"

struct gpudbg_session;

/* Takes over `finding`; see events_add(). Gives why it cannot be added, or NULL. */
const char *sessions_add(struct gpudbg_session *session, struct finding finding, const char *key);
/* Why it cannot be used, or NULL. */
const char *sessions_fault(const struct gpudbg_session *session);
/* The run keeps no prints, so each session that covers the kernel gets a copy. */
void sessions_note_print(const struct finding *print);
