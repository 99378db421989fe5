from scipy.special import expit


def gradient(predt, dtrain):
    return dtrain.get_label() - expit(predt)


def hessian(predt, dtrain):
    return expit(predt) * expit(-predt)


def objective(predt, dtrain):
    return gradient(predt, dtrain), hessian(predt, dtrain)
