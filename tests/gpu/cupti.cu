// A subscriber sees the program's calls of the runtime, and none of a shim's own.
#include <cupti.h>

#include "cases.hpp"

static void note(void* count, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  const auto* call = static_cast<const CUpti_CallbackData*>(data);
  if (call->callbackSite != CUPTI_API_ENTER) return;
  std::puts(call->functionName);
  ++*static_cast<int*>(count);
}

int run() {
  int count = 0;
  CUpti_SubscriberHandle subscriber = nullptr;
  SHOW(cuptiSubscribe(&subscriber, note, &count));
  SHOW(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
  on_device<int>({1});
  SHOW(cuptiUnsubscribe(subscriber));
  return expect(count, 2);
}
