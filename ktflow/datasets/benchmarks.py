"""Where each benchmark is published, and by whom. Light to import, so that the command line can list them."""

from dataclasses import dataclass

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Benchmark:
    folder: str  # repository, commit and path under HOST
    credit: str
    files: dict[str, str]  # name: SHA-256, in reading order


AKT = "arghosh/AKT/01b7e8d7d7c862cabc9467108e3e7f2555653a88"
GERVET = "theophilegervet/learner-performance-prediction/a7ae193aa6957003a764aed7c95b07666fd4f1da"
ASSISTMENTS_CREDIT = (
    "Published by Neil Heffernan's ASSISTments group at Worcester Polytechnic Institute "
    "(Feng, Heffernan and Koedinger, 2009); this copy was prepared for AKT (Ghosh, Heffernan and Lan, 2020)."
)

BENCHMARKS = {
    "assist2009": Benchmark(
        folder=f"{AKT}/data/assist2009_pid",
        credit=ASSISTMENTS_CREDIT,
        files={
            "assist2009_pid_test1.csv": "7a1cb2bc8045dbe1016253fdd1dc831b26580638e15a7b7b99c5d7c73d3c3915",
            "assist2009_pid_test2.csv": "547c17ad179e850edc7a8a8a1e74a2e371e5eaeafcb2c375b7ae53248e733db0",
            "assist2009_pid_test3.csv": "deb07f638f84e391c170ca3bdc87eb07001c8034e6f5b87817876378b20ff3ee",
            "assist2009_pid_test4.csv": "b6a8edbe565cfae154ccae93584d69d7bd99a8341ac3e481ea1c569b9239ecc3",
            "assist2009_pid_test5.csv": "be0b93bd7f94c4d489f2950eb818d2a6d96ebd5ddb2342ee152695d504c40fa5",
            "problems.json": "e79a0a91549238058f2e6f3ddf393dd08476285275f26f35291d15f5aa3563e2",
            "skill.json": "f3a3e5e9d719c264b28a8bcedf5a7debfbf51f3c6c78db206175f0c443de6ccd",
        },
    ),
    "assist2015": Benchmark(
        folder=f"{AKT}/data/assist2015",
        credit=ASSISTMENTS_CREDIT,
        files={
            "assist2015_test1.csv": "7d3155b38d5753a111412467c7f7e00d66b2f56979393c948612e43a7b12ce49",
            "assist2015_test2.csv": "042debf8136c6b9ff0f61dc44941bf4e804fdf35cf0ecb7bab59595a32be77dd",
            "assist2015_test3.csv": "df56f8dbd0f9315089006defdc6435a6ea045f4cf46591e56b4d058af63426e8",
            "assist2015_test4.csv": "80cdfcfc11996ad88c37b335b4257ade2068545cea85629d48451c6aa03a3d42",
            "assist2015_test5.csv": "6fa99680187ccdc8b220427e79eea3ab5bb9928e78d0db4987571c913e37323d",
            "skill.json": "b9b901c5553af57e236b8491fc6c2757c97b9a77e1daf855fff961bf63fef076",
        },
    ),
    "statics2011": Benchmark(
        folder=f"{GERVET}/data/statics",
        credit=(
            "Collected by Steif and Bier and published through Carnegie Mellon University's PSLC DataShop (Koedinger "
            "and others, 2010); this copy was prepared by Gervet, Koedinger, Schneider and Mitchell (2020)."
        ),
        files={
            "preprocessed_data.csv": "6633163dc95f3d13fb39efe4e366c905a3b7f636085e46fe0c815a9f9fdd9d03",
        },
    ),
}
