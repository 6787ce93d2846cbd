# @package _global_
# Aliannejadi and Crestani's table 3: feature sets by RankLib's eight rankers.
defaults:
  - override /data: trec2015

hydra:
  sweeper:
    params:
      features: ltr_all,ltr_s,ltr_c,ltr_y,ltr_f,full
      seed: 0,1,2

grids:
  - {ranker: "ranknet,listnet,rankboost,adarank,coordinate_ascent"}
  - {ranker: "mart,lambdamart,random_forest", ranker.preset: ranklib}
