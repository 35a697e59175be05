"""Finding a file of starting weights, on disk or on a hub. Nothing else in mammolab uses the network."""

from pathlib import Path

from mammolab.settings.errors import ModelError
from mammolab.settings.strategy import HUB, IMAGENET

_BVLC_ON_THE_HUB = HUB + "onnxmodelzoo/bvlcalexnet-12/bvlcalexnet-12.onnx"


def find_weights(network: str, weights: str) -> Path:
    if weights == IMAGENET:
        weights = _published(network)
    if not weights.startswith((HUB, "https://")):
        if not Path(weights).exists():
            raise ModelError(f"The weights {weights} do not exist.")
        return Path(weights)
    try:
        return _from_hub(weights.removeprefix(HUB)) if weights.startswith(HUB) else _from_url(weights)
    except Exception as error:  # each client has errors of its own
        raise ModelError(
            f"The weights for {network} could not be downloaded ({type(error).__name__}). On any machine, fetch "
            f"{weights.replace(HUB, 'https://huggingface.co/')}, and pass the file with "
            f"--set weights.{network.split('.')[0]}=FILE, or as the strategy's weights."
        ) from error


def licence_of(network: str, weights: str) -> str:
    if weights != IMAGENET:
        return "unknown, since they were named by the study's author"
    from mammolab.networks.catalogue import ALEXNET, BVLC_ALEXNET, timm_card

    licence = "bsd-3-clause" if network in (ALEXNET, BVLC_ALEXNET) else timm_card(network).get("license")
    return f"{licence or 'none stated'}, according to their publisher; their training data may have terms of their own"


def _published(network: str) -> str:
    from mammolab.networks.catalogue import ALEXNET, BVLC_ALEXNET, timm_card

    if network == BVLC_ALEXNET:
        return _BVLC_ON_THE_HUB
    if network == ALEXNET:
        from torchvision.models import AlexNet_Weights

        return AlexNet_Weights.IMAGENET1K_V1.url
    card = timm_card(network)
    if not card.get("hf_hub_id"):
        raise ModelError(f'timm has no weights for {network}; name a file, or set weights = "random".')
    return f"{HUB}{card['hf_hub_id']}/{card.get('hf_hub_filename') or 'model.safetensors'}"


def _from_hub(address: str) -> Path:
    import huggingface_hub

    owner, name, *file = address.split("/")
    place = f"{owner}/{name}", "/".join(file) or "model.safetensors"
    # A copy on disk is used without asking the hub, so that a study's weights cannot change under it.
    cached = huggingface_hub.try_to_load_from_cache(*place)
    return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(*place))


def _from_url(url: str) -> Path:
    """Where torchvision keeps it. The name ends in the start of the file's SHA-256."""
    import torch

    file = Path(torch.hub.get_dir(), "checkpoints", url.rsplit("/", 1)[1])
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(url, str(file), file.stem.rsplit("-", 1)[1], progress=False)
    return file
