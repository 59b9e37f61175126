#pragma once

// What a job would have inherited from its parent if gpusleuth did not stand between them.

namespace gpusleuth {

// Ignores SIGPIPE and resets SIGCHLD, as all of gpusleuth expects, and remembers how the parent had left them.
// Call it once, at the start.
void set_own_signal_actions();

// Restores those two actions. Call it in a child that is about to execute the job.
void restore_inherited_signal_actions();

// Fills each closed standard stream with a placeholder, so that none of our own files gets its descriptor. The stream
// stays unusable, and the job finds it closed. Call it before opening any file that stays open.
void reserve_closed_streams();

}  // namespace gpusleuth
