"""The datasets that come with pythae-bf."""

from pythae_bf.api import NamedDataset, hookimpl


@hookimpl
def register_datasets() -> list[type[NamedDataset]]:
    from pythae_bf.data.named import bundled, factor_tables, public, sprites

    return [
        factor_tables.FA15,
        factor_tables.FA15Unequal,
        factor_tables.FA24,
        factor_tables.FA100,
        sprites.Sprites,
        bundled.BreastCancer,
        bundled.Diabetes,
        public.WhiteWine,
        public.Fifa,
        public.RnaSeq,
        public.Mnist,
        public.DSprites,
        public.Shapes3D,
        public.CelebA,
    ]
