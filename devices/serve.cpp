#include "devices/serve.h"

#include "devices/coverage.h"
#include "devices/supervisor.h"

namespace opsieve {

void serve(const std::function<bool(Request&, ReplyWriter&)>& answer,
           const std::function<void()>& after_batch) {
  SharedMemory requests(kRequestFd);
  SharedMemory replies(kReplyFd);
  Request request;
  while (receive_message(kSocketFd, -1) == "run") {
    ReplyWriter reply(replies);
    for (RequestReader reader(requests); reader.read(request);) {
      const bool records = request.call.options.flag(kSignals, false);
      if (records) begin_recording();
      const bool alive = answer(request, reply);
      reply.finish(records ? end_recording() : Coverage{});
      if (!alive) break;
    }
    if (after_batch) after_batch();
    send_message(kSocketFd, "done");
  }
}

}  // namespace opsieve
