# `neurank features` takes these settings, and a job's `data`, `features`, `encoder` and `columns`.
defaults:
  - config
  - _self_

# The file to write.
out: null
# The folder for text vectors and web pages: by default ~/.cache/neurank.
cache: ${oc.env:XDG_CACHE_HOME,${oc.env:HOME,.}/.cache}/neurank
