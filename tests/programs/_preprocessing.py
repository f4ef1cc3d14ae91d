from sklearn.preprocessing import StandardScaler


def scale_features(values):
    return StandardScaler().fit_transform(values)  # expect: fit-before-split
