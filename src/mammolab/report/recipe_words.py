"""A recipe in words, for the methods, the model card and an exported model."""

from mammolab.settings.head import Head
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe
from mammolab.settings.training import Augmentation

_OPTIMISERS = {"adamw": "AdamW", "sgd": "SGD", "muon": "Muon for the convolutions and AdamW for the rest"}
_NORMALISATIONS = {
    "weights": "as the starting weights expect",
    "cohort": "by the training rows' mean and spread",
    "mean-image": "by subtracting the training rows' mean image",
    "image": "by each image's own mean and spread",
    "detail": "by removing the smooth background and evening out the contrast",
}


def preprocessing_steps(settings: Preprocessing) -> list[str]:
    region = {
        "lesion": f"cropped to the lesion's box, if any, with a margin of {settings.margin:.0%} a side",
        "breast": "cropped to the breast",
        "image": "",
    }[settings.region]
    rows, columns = settings.as_prepared().shape
    masked = "breast, less the pectoral muscle" if settings.remove_pectoral else "breast"
    steps = [
        "decoded with tissue bright, after any modality and VOI LUT",
        "rounded to 8 bits" * (settings.bits == 8),
        "histogram-equalised" * settings.equalise,
        region,
        "widened about the centre to the frame's proportions" * (not settings.stretch),
        f"padded {'from the edge' if settings.region == 'lesion' else 'with black'} beyond the image"
        * (settings.region == "lesion" or not settings.stretch),
        f"{'stretched' if settings.stretch else 'resized'} to {rows}×{columns} px",
        f"enhanced by CLAHE with a clip limit of {settings.clahe:g}" * bool(settings.clahe),
        f"masked to the {masked}" * bool(settings.mask or settings.remove_pectoral),
        "flipped to have the chest wall on the left" * bool(settings.orient),
        "resized again to {}×{} px".format(*settings.shape) * (settings.shape != (rows, columns)),
        "stacked as a breast's MLO, CC and MLO views" * (settings.views != "single"),
    ]
    return [step for step in steps if step]


def input_steps(recipe: Recipe) -> list[str]:
    return [
        *preprocessing_steps(recipe.preprocessing),
        f"normalised {_NORMALISATIONS[recipe.preprocessing.normalisation]}",
    ]


def inputs_in_words(recipe: Recipe) -> str:
    return f"Images were {listed(input_steps(recipe))}."


def training_in_words(recipe: Recipe) -> str:
    own = recipe.training
    details = [
        f"a learning rate of {own.learning_rate:g} on a {own.schedule} schedule",
        f"weight decay of {own.weight_decay:g}",
        f"batches of up to {own.batch_size}",
        "a running average of the weights" * bool(own.averaging),
        "fixed batch-norm statistics" * (own.batch_norm == "fixed"),
        "classes drawn equally often" * own.balance,
        frozen_layers(recipe.freeze),
    ]
    stopping = f", stopping after {own.patience} without improvement" * bool(own.patience)
    first = f"The head first learnt alone for {own.head_epochs} epochs, by AdamW on unaugmented images. "
    return first * bool(own.head_epochs) + (
        f"Training ran for up to {own.epochs} epochs{stopping}, by {_OPTIMISERS[own.optimiser]}, with "
        f"{listed([one for one in details if one])}. {_augmentation(recipe.augmentation)}{_head(recipe.head)}"
    )


def frozen_layers(freeze: tuple[str, ...]) -> str:
    return f"{listed(['every published layer' if name == '*' else name for name in freeze])} frozen" if freeze else ""


def _head(own: Head) -> str:
    cut = (
        f" The network was cut off after {own.after}, and scored by the {own.pooling} of a linear score at each place."
    )
    return cut * bool(own.after) + " Logits were averaged over the four flips of an image." * own.average_flips


def _augmentation(own: Augmentation) -> str:
    changes = [
        f"rotation by up to {own.rotation:g}°" * bool(own.rotation),
        f"rescaling by up to {own.rescale:.0%}" * bool(own.rescale),
        f"shear of up to {own.shear:g}°" * bool(own.shear),
        f"shifts of up to {own.shift:.0%}" * bool(own.shift),
        "flips" * own.flips,
        f"zooming by up to {own.zoom:.0%}" * bool(own.zoom),
        f"changes of gamma and contrast by up to {own.contrast:.0%}" * bool(own.contrast),
        f"blurring or sharpening of strength up to {own.sharpness:g}" * bool(own.sharpness),
        f"noise of up to {own.noise:.1%} of the grey range" * bool(own.noise),
    ]
    return f"Augmentation was {listed([one for one in changes if one])}." if any(changes) else "Nothing was augmented."


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
