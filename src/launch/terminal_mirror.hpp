#pragma once

#include <termios.h>

namespace gpusleuth {

// Keeps the pseudo-terminal that a job writes to in step with the real terminal behind it. The job reads its keys from
// the real terminal, but curses sets the keyboard mode through standard output, so that mode must be copied over. This
// class owns neither descriptor.
class TerminalMirror {
 public:
  // Gives the pseudo-terminal the mode and the size of the real one.
  TerminalMirror(int real, int pseudo);

  // Copies the real terminal's size. Returns whether it had changed.
  [[nodiscard]] bool copy_size() const;

  // Applies to the real terminal the changes that the job has made to the mode. It does nothing while we run in the
  // background.
  void copy_mode();

  // Makes the next copy_mode() apply all those changes again, since a shell resets the terminal while its job is
  // stopped.
  void note_continued() { copied_ = initial_; }

 private:
  int real_;
  int pseudo_;
  termios initial_{};  // of the pseudo-terminal
  termios copied_{};   // the pseudo-terminal's mode at the last copy
};

}  // namespace gpusleuth
