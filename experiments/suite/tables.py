"""The ten tables of the suite, as overrides of `neurank run`. DATA stands for the data folder."""

TABLES = {
    "target_types": "data=frame data.path=DATA/target_types/features.parquet "
    "data.qrels=DATA/target_types/qrels.txt convention=trec_eval",
    "wikitables": "data=frame data.path=DATA/wikitables/features.parquet metric=ndcg@20 "
    "convention=trec_eval",
    "trec2015": "data=trec2015 data.path=DATA/trec2015",
    "yelp_il": "data=yelp data.path=DATA/yelp_il",
    "movielens": "data=movielens data.path=DATA/movielens features=collaborative",
    "mq2008": "data=letor data.path=DATA/mq2008 metric=ndcg@10",
    "expedia": "data=frame data.path=DATA/expedia/searches.parquet data.query=srch_id "
    "data.document=prop_id data.label=click_bool "
    "data.ignore=[booking_bool,gross_bookings_usd,position] metric=ndcg@10",
    "yandex": "data=letor data.path=DATA/yandex metric=ndcg@10",
    "msrd": "data=frame data.path=DATA/msrd/features.parquet data.person=person metric=ndcg@10",
    "nfcorpus": "data=text data.path=DATA/nfcorpus features=embeddings "
    "encoder=sentence_transformer encoder.precision=int8 metric=ndcg@10 convention=trec_eval",
}


def overrides(table: str, folder: str) -> list[str]:
    return [override.replace("DATA", folder) for override in TABLES[table].split()]
