// The JNI side of Analyser.java. Each call returns one array, which that class unpacks. So nothing here holds a
// Java class, which would keep a finished job's class loader alive, and no text meets JNI's modified UTF-8.

#include <jni.h>

#include <exception>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "fleet/streaming/flink_calls.hpp"

namespace gpusleuth {
namespace {

// Java has its own copy, so that the machine that submits the job need not be able to load this library.
static_assert(fleet::kPeriodMs == 30000, "change Analyser.PERIOD too");

// Numbers are 8 bytes, the highest first. Bytes and lists follow their count.
class Reply {
 public:
  void put(int64_t number) {
    for (int shift = 56; shift >= 0; shift -= 8) {
      packed_.push_back(static_cast<char>(number >> shift));
    }
  }

  void put(std::string_view bytes) {
    put(static_cast<int64_t>(bytes.size()));
    packed_.append(bytes);
  }

  void put(const std::vector<fleet::Keyed>& list) {
    put(static_cast<int64_t>(list.size()));
    for (const auto& [key, value] : list) {
      put(key);
      put(value);
    }
  }

  void put(const fleet::FrameHead& head) {
    put(head.host);
    put(head.time_ms);
  }

  void put(const fleet::StepResult& step) {
    put(step.state);
    put(step.records);
    put(step.parts);
    put(step.wake_ms);
    put(step.late ? 1 : 0);
  }

  template <class T>
  void put(const Result<T>& result) {
    put(result ? 1 : 0);
    if (result) {
      put(*result);
    } else {
      put(result.error().message);
    }
  }

  jbyteArray to_java(JNIEnv* env) const {
    if (packed_.size() > size_t{std::numeric_limits<jsize>::max()}) {
      throw std::length_error("the analyser's result is too large for a Java array");
    }
    const auto size = static_cast<jsize>(packed_.size());
    jbyteArray array = env->NewByteArray(size);
    if (array != nullptr) {
      env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(packed_.data()));
    }
    return array;
  }

 private:
  std::string packed_;
};

std::string bytes_of(JNIEnv* env, jbyteArray array) {
  const jsize size = env->GetArrayLength(array);
  std::string bytes(static_cast<size_t>(size), '\0');
  env->GetByteArrayRegion(array, 0, size, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

// A C++ exception that reached the JVM would end the task manager, and every job in it.
template <class Call>
jbyteArray answer(JNIEnv* env, const Call& call) {
  try {
    Reply reply;
    reply.put(call());
    return reply.to_java(env);
  } catch (const std::exception& error) {
    if (jclass type = env->FindClass("java/lang/IllegalStateException"); type != nullptr) {
      env->ThrowNew(type, error.what());
    }
    return nullptr;
  }
}

jbyteArray run_period(JNIEnv* env, decltype(fleet::advance_host)& advance, jbyteArray key, jbyteArray state,
                      jobjectArray input, jlong end_ms) {
  return answer(env, [&] {
    std::vector<std::string> copies;
    const jsize count = env->GetArrayLength(input);
    copies.reserve(static_cast<size_t>(count));
    for (jsize index = 0; index < count; ++index) {
      jobject element = env->GetObjectArrayElement(input, index);
      copies.push_back(bytes_of(env, static_cast<jbyteArray>(element)));
      env->DeleteLocalRef(element);
    }
    const std::vector<std::string_view> views(copies.begin(), copies.end());
    return advance(bytes_of(env, key), bytes_of(env, state), views, end_ms);
  });
}

}  // namespace
}  // namespace gpusleuth

// NOLINTBEGIN(readability-identifier-naming): JNI sets the names
extern "C" {

JNIEXPORT jbyteArray JNICALL Java_gpusleuth_flink_Analyser_checkFrame(JNIEnv* env, jclass, jbyteArray frame) {
  return gpusleuth::answer(env, [&] { return gpusleuth::fleet::check_frame(gpusleuth::bytes_of(env, frame)); });
}

JNIEXPORT jbyteArray JNICALL Java_gpusleuth_flink_Analyser_advanceHost(JNIEnv* env, jclass, jbyteArray host,
                                                                       jbyteArray state, jobjectArray frames,
                                                                       jlong end_ms) {
  return gpusleuth::run_period(env, gpusleuth::fleet::advance_host, host, state, frames, end_ms);
}

JNIEXPORT jbyteArray JNICALL Java_gpusleuth_flink_Analyser_advanceJob(JNIEnv* env, jclass, jbyteArray job,
                                                                      jbyteArray state, jobjectArray parts,
                                                                      jlong end_ms) {
  return gpusleuth::run_period(env, gpusleuth::fleet::advance_job, job, state, parts, end_ms);
}
}
// NOLINTEND(readability-identifier-naming)
