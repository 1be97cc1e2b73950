#pragma once

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace bp5 {

enum class Fault : std::uint8_t {
  io,             ///< The operating system refused; see `Error::code`.
  bad_value,      ///< The caller passed something impossible.
  bad_type,       ///< The caller passed the wrong element type.
  no_dataset,     ///< The path exists but holds no dataset.
  damaged,        ///< Stored bytes are missing or wrong.
  missing_file,   ///< Damage that an unfinished copy would explain.
  unsupported,    ///< Stored bytes are valid, but need something that bp5 lacks.
  later_version,  ///< Unsupported bytes that a later bp5 may have written.
  other_machine,  ///< Unsupported bytes from another kind of machine, which are no sign of damage.
  locked,         ///< Another writer has the dataset open.
  mismatch,       ///< Ranks contradict each other.
  aborted,        ///< Another rank failed.
  out_of_step,    ///< Ranks made different collective calls.
};

/// The core's one exception. It is plain data so that it can travel between ranks.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, int code = 0, std::string path = {})
      : std::runtime_error(message), fault_(fault), code_(code), path_(std::move(path)) {}

  Fault fault() const { return fault_; }
  bool is_damage() const { return fault_ == Fault::damaged || fault_ == Fault::missing_file; }
  /// The `errno` and the file of a `Fault::io`.
  int code() const { return code_; }
  const std::string& path() const { return path_; }

 private:
  Fault fault_;
  int code_;
  std::string path_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Fault fault, const Parts&... parts) {
  throw Error(fault, concat(parts...));
}

[[noreturn]] inline void fail_io(int code, const std::string& path) {
  throw Error(Fault::io, std::generic_category().message(code), code, path);
}

}  // namespace bp5
