# Sourced by the wrappers, with $out set: the folders that ART expects of a device.
# shellcheck shell=bash disable=SC2034,SC2154
export ANDROID_ROOT=$out ANDROID_RUNTIME_ROOT=$out ANDROID_TZDATA_ROOT=$out ANDROID_DATA=${ANDROID_DATA:-$out/data}
export ANDROID_LOG_TAGS=${ANDROID_LOG_TAGS:-*:e} LD_LIBRARY_PATH=$out/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
core=$out/framework/core.jar
