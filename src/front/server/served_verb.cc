#include "front/server/served_verb.h"

#include "front/verbs/remote.h"
#include "storage/auth/audit.h"

namespace ingot {
namespace {

class FrameWriter final : public Console {
 public:
  explicit FrameWriter(StreamedWork& work) : work_(work) {}

  void Write(std::string_view bytes) override { Send(Frame::kOutput, bytes); }
  void Flush() override { work_.Flush(); }
  void Note(std::string_view message) override { Send(Frame::kNote, message); }
  void Warn(std::string_view message) override { Send(Frame::kWarning, message); }
  void Failure(std::string_view message) override {
    audit::NoteFailure(Error(ErrorKind::kInvalid, std::string(message)));
    Send(Frame::kFailure, message);
  }

  void Send(Frame kind, std::string_view text) {
    const auto size = static_cast<uint32_t>(text.size());
    frame_.assign(1, std::to_underlying(kind)).append(reinterpret_cast<const char*>(&size), sizeof(size)).append(text);
    work_.Write(frame_);
  }

 private:
  StreamedWork& work_;
  std::string frame_;
};

// For a verb's own route: its output alone, with warnings in the headers.
class PlainWriter final : public Console {
 public:
  explicit PlainWriter(StreamedWork& work) : work_(work) {}

  void Write(std::string_view bytes) override { work_.Write(bytes); }
  void Flush() override { work_.Flush(); }
  void Note(std::string_view /*message*/) override {}
  void Warn(std::string_view message) override { work_.Warn(message); }
  void Failure(std::string_view message) override {
    audit::NoteFailure(Error(ErrorKind::kInvalid, std::string(message)));
    work_.Warn(message);
  }

 private:
  StreamedWork& work_;
};

}  // namespace

void ServeVerb(const Invocation& invocation, const Clock& clock, const std::function<Lake(Reporter&)>& open,
               StreamedWork& work) {
  const auto run = [&](Console& console) { Command{invocation, console, clock, open, &work.cancellation()}.Run(); };
  if (invocation.is_route) {
    PlainWriter plain(work);
    return run(plain);
  }
  FrameWriter frames(work);
  try {
    run(frames);
    frames.Send(Frame::kEnd, "");
  } catch (const std::exception& error) {
    audit::NoteFailure(error);
    frames.Send(KindOf(error) == ErrorKind::kUsage ? Frame::kUsageError : Frame::kError, error.what());
  }
}

}  // namespace ingot
