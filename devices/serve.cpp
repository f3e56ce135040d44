#include "devices/serve.h"

#include "devices/supervisor.h"

namespace opsieve {

void serve(const Coverage& coverage, const std::function<bool(Request&, ReplyWriter&)>& answer,
           const std::function<void()>& after_batch) {
  SharedMemory requests(kRequestFd);
  SharedMemory replies(kReplyFd);
  while (receive_message(kSocketFd, -1) == "run") {
    ReplyWriter reply(replies);
    coverage.begin_batch();
    for (Request& request : read_requests(requests)) {
      const bool alive = answer(request, reply);
      reply.finish();
      if (!alive) break;
    }
    coverage.end_batch();
    if (after_batch) after_batch();
    send_message(kSocketFd, "done");
  }
}

}  // namespace opsieve
