_target_: neurank.data.text.read_text
path: null
