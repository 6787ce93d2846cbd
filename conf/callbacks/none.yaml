# A neural ranker stops early and keeps its best epoch without any callback.
{}
