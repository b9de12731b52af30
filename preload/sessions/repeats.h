#pragma once

/* What has been found so far is a new finding when it next happens. Takes both locks. */
void repeats_forget(void);
