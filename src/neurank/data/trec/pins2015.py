"""Where the files of TREC 2015 come from: pinned commits, with each file's SHA-256."""

_HOST = "https://raw.githubusercontent.com"
_SIENA = f"{_HOST}/kingcanova/SienaREU/8fbb1123c93e9171f4c25ec254c384866299be13/DataFiles"
_REU = f"{_HOST}/z-ch/reu/3f15e31e7b6a74e606bfe80e88228c2ad55ad9c3/src"
_TRACK = f"{_HOST}/akdh/cst-tools/f53105ae643382217fa45e852492cd6c53a41df9"

DOWNLOADS = {
    "requests.jsonl": (
        f"{_SIENA}/batch_requests.json",
        "3dfa51f1fe63c68eb6d11fcbffeea39fc7bbb7c372120c69a6251f6935974e16",
    ),
    "qrels.txt": (
        f"{_SIENA}/realEval2015.txt",
        "875c6f037cade5aae1c1eb7d41ae1a17da2c2e57230ae6c0e9d7475707f9e907",
    ),
    "raw/attractions.dat": (
        f"{_SIENA}/attractions.dat",
        "5b9631a8e50f7b4ec527b279369c81d30b9027e19d5f860ed1317cfd7d62c4b5",
    ),
    "raw/profiles.dat": (
        f"{_SIENA}/profiles.dat",
        "5c5abfc2ceb633e86fe0ed84776b39271c7de50d5935964b7536081348968380",
    ),
    "raw/batchCollectionCategorizedWithId.txt": (
        f"{_REU}/batchCollectionCategorizedWithId.txt",
        "78b9c8a05e8b519b9e878d330ed54abdedceee7754e645f0cf8a2fad319ec507",
    ),
    "raw/batchExamplesCategorizedWithId.txt": (
        f"{_REU}/batchExamplesCategorizedWithId.txt",
        "672135456ff8f8cc565503d75491c1bc1c4ceef2aec4eb56b87ebe74dd728e89",
    ),
    "raw/fullBatchCollectionFinal.csv": (
        f"{_REU}/fullBatchCollectionFinal.csv",
        "377cd7c89b91b04e91a10ef850134d2b2a8059ad10a0018b75463c2a5452314d",
    ),
    "raw/fullBatchExamplesFinal.csv": (
        f"{_REU}/fullBatchExamplesFinal.csv",
        "b6bf9ccc1dfdbd6794193faccab3f7ff70c39d714952661882db27b4f921a450",
    ),
    "raw/contexts2015.csv": (
        f"{_TRACK}/contexts2015.csv",
        "877173a3fdb3a8c2d17c51cf6242e524bf9709cdb54646754de087f9194a4612",
    ),
    "raw/contexts2015coordinates.csv": (
        f"{_TRACK}/contexts2015coordinates.csv",
        "f509d13f090d51447c27d5171b4a58072a073b9c47c6703d078184e57ecbd43a",
    ),
    "runs/11.txt": (
        f"{_SIENA}/Runs/11.txt",
        "c82b38603457e1530afb97ddc3712248dc2af3f0ad806eb3a61e6e87f415299a",
    ),
    "runs/22.txt": (
        f"{_SIENA}/Runs/22.txt",
        "d37895e728887fb63145cd7e20fedde824179b478aa65d35585d1abd545bb764",
    ),
    "runs/BJUTA.txt": (
        f"{_SIENA}/Runs/BJUTA.txt",
        "8e03b40a1aa9160e9730dde5d748b41de99eabd588fef37aaf05ef902a0d7fab",
    ),
    "runs/PLM1.txt": (
        f"{_SIENA}/Runs/PLM1.txt",
        "d9684b0ee408cf5d267bcfa3e4701ee497843751f3d36ac1ac0b94fd53bc7c69",
    ),
    "runs/RUN1.txt": (
        f"{_SIENA}/Runs/RUN1.txt",
        "98918501e6fb214f2e91494eab99a0a169e1aaa03b057ea17b8f6ec0ee9918f6",
    ),
    "runs/SCIAI_runA.txt": (
        f"{_SIENA}/Runs/SCIAI_runA.txt",
        "04da55acec3b6e56ceec0eaac41698ad3a505d282e1e0afbdc790a529822ae8c",
    ),
    "runs/TJU_CSIR_VSM.txt": (
        f"{_SIENA}/Runs/TJU_CSIR_VSM.txt",
        "7e8a93a7cdc2fecf6c9354b8bea8ebc9dece486aad664378e38f9f9089c2f16b",
    ),
    "runs/USST1.txt": (
        f"{_SIENA}/Runs/USST1.txt",
        "1fa7986308343b16e10070605999378fa2771de33bc3c133b961752cfea22aaf",
    ),
    "runs/fr.txt": (
        f"{_SIENA}/Runs/fr.txt",
        "c6c43bb8c235bb7a9c5221f6babea3f0abbc7feef5a72d8df195ac434012f24d",
    ),
    "runs/uogTrCSFM.txt": (
        f"{_SIENA}/Runs/uogTrCSFM.txt",
        "b20a7de3a04a60a9716810dbedc418dfb5e984c1848e9df5df9a4477618f6299",
    ),
}
"""Each file's place in the folder, with its address and checksum."""

BUILT = {
    "venues.jsonl": "e8d7c4ccbd08ef1cd14aa97472344091796c36af12608f3b5ab11c351ef73db5",
    "contexts.csv": "37330927b9b7fa912029bdbbbc552cd2d3e8f250be1e6b1cc94e76449b27bbea",
}
"""The checksums of the files that are built from the downloads."""
